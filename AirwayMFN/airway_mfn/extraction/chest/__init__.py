"""Calibrate the scan, and find its lungs and trachea. Private."""
