"""The command. Private."""
