"""Score a mask against a reference. Private."""
