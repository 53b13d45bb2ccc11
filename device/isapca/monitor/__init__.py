"""Says when a process has changed and which channel is to blame."""
