"""Who answers a request: one class a mode."""
