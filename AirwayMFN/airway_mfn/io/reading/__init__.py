"""Scans and masks in. Private."""
