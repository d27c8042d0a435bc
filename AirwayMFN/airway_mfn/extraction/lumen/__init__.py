"""Draw the lumen from the tree. Private."""
