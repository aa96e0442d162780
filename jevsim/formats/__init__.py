"""The files that jevsim reads and writes."""
