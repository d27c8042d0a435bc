"""Routes through a tree. Private."""
