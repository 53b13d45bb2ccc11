"""Scores ISAPCA beside other methods, and reproduces the paper. Needs the `baselines` extra."""
