"""Nodes that are there to be looked at: the tree in 3D, a chosen branch, lines and sections."""
