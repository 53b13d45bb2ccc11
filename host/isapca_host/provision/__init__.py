"""Getting a board ready: install the firmware, diagnose and measure."""
