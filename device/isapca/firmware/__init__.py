"""The program that a board runs. `node` is its loop, and `start` gives that the board's own hardware."""
