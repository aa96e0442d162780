"""Jev's wire format, and requests and replies as the seam sees them."""
