"""The public functions. The commands are thin callers of what is here."""
