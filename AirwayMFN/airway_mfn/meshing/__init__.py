"""Surfaces of the lumen. Private."""
