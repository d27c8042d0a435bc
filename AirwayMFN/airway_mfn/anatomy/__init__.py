"""Names and measurements of a tree. Private."""
