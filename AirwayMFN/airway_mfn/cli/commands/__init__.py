"""One file for each command, with its `PURPOSE`, `add_arguments` and `run`. Private."""
