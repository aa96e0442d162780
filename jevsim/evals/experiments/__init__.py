"""Reproductions, many-seed studies, and fitting profiles to runs."""
