"""Anatomical names. Private."""
