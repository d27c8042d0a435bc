"""Trees, images and settings, to and from MRML nodes."""
