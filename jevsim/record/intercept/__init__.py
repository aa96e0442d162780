"""The entry points by which a request reaches a backend.

They are `jevsim.use`, `Transport`, `jevsim.recorded`, the server and child processes. Each turns
its traffic into a `Request`, and the backend's outcome back into what its caller expects.
"""
