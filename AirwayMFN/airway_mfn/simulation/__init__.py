"""Chests, diseases and scanners with exact truth. Private."""
