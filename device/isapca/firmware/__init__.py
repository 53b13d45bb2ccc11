"""The program that a board runs. `node.py` is the pipeline, and `start.py` gives it the board's own hardware."""
