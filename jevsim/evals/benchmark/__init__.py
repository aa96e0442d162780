"""Pure functions of a run and its labels."""
