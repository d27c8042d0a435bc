"""Pictures and reports. Private."""
