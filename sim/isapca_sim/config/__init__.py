"""Checks a config, for real and virtual boards alike. A board itself holds none of this."""
