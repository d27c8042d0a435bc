"""What each stage learns from. Private."""
