"""Recorded exchanges: their keys, their file, and what a miss says."""
