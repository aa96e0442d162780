"""Getting each case's output from the user's own function, for `jevsim run --app`."""
