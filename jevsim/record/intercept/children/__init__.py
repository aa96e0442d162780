"""Keeping child processes inside the block that started them.

Occurrences, scripts and faults live in one process, so the parent answers its children. A Python
child has the same hooks, over a backend that asks the parent (`remote.py`, through `channel.py`).
Any other child calls a server (`servers.py`). Nothing here is imported until a process starts.
"""
