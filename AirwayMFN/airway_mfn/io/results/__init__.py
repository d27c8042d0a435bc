"""Results out, and back in. Private."""
