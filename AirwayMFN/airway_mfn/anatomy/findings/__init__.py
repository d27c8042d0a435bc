"""What may be wrong with a scan or its tree, and the verdict that follows."""
