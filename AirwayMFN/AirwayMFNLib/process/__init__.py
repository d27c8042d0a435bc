"""Child processes: the one that does the work, and the installer."""
