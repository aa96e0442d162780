"""The output of other judges, as runs."""
