"""What both halves share: errors, text, files, secrets, settings and the wire's structs."""
