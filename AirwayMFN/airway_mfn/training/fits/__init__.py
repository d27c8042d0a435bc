"""Each stage's fit. Private."""
