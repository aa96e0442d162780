"""The seeded, calibrated stand-in for a judge."""
