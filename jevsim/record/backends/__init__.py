"""Who answers a request: one backend for each mode. Start at `Backend.look_up`."""
