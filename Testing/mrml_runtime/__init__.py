"""What desktop Slicer adds to slicer-core, rebuilt as far as the module needs it."""
