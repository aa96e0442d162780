"""Replaying concurrent calls as they happened.

`callers.py` names who asks, and `occurrences.py` gives each of them their own recording.
`timeline.py` decides when each reply is handed over, and `turns.py` is how a caller waits for that.
"""
