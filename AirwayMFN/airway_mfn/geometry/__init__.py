"""Volumes, frames, interpolation and polylines. Private."""
