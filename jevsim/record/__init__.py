"""The recorder: it intercepts calls, and records, replays or simulates their answers."""
