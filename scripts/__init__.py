"""Tools for those who work on jevsim. They are not installed."""
