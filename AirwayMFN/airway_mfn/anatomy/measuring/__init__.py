"""Sections, and the figures per branch and per scan. Private."""
