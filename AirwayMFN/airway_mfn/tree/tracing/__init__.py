"""From a spanning tree or a mask to a table of points. Private."""
