"""`jevsim serve` and `jevsim exec`: the door for programs in any language."""
