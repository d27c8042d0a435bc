"""Files in and out. Private."""
