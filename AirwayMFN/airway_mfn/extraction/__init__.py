"""The stages that turn a CT into an airway tree, and their pipeline. Private."""
