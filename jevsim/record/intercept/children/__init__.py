"""The door for child processes.

Occurrences, scripts and faults live in one process, so the parent answers its children. A Python
child has the same hooks, over a backend that asks the parent. Any other child calls a server.
Nothing in this package is imported until a block starts a process.
"""
