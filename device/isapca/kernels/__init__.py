"""The seam between the algorithms and the arithmetic."""
