"""What the panel does in Slicer's views, and hears from them. Without a window there are none."""
