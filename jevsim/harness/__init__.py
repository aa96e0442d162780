"""The one seam between callers and a judge: its four modes and its doors."""
