"""Train a model. Private."""
