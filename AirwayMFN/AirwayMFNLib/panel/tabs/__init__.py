"""A tab for each job that can be done with a tree."""
