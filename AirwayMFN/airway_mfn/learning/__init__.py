"""Simulation, training and metrics. Private."""
