"""Getting a board ready: check a config, install the firmware, diagnose and measure."""
