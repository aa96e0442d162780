"""Prices, percentages, dates, times and durations, found in text and compared."""
