"""The doors for HTTP clients in this process: `jevsim.use` and the transport."""
