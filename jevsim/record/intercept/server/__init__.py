"""The server behind `jevsim serve` and `jevsim exec`, for programs in any language."""
