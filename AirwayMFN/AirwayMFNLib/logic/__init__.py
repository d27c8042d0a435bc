"""The console interface: everything that the panel does, without widgets."""
