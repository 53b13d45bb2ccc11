"""Configs on the laptop: their files, and whether a board can run one. Nothing here talks to a board."""
