"""Metrics and cross-validation. Private."""
