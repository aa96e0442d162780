"""Runs side by side: comparisons, cascades and recalibration."""
