"""Jev's wire format, and requests and replies as a backend sees them."""
