"""Programs in MicroPython that are sent to a board when they are asked for, and that no board keeps."""
