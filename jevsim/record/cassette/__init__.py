"""Cassettes: the file and its index (`store`), its lines (`exchange`), redaction and upkeep."""
