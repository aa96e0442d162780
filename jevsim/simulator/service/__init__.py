"""The simulator as an HTTP API: Jev's replies and refusals, LLM replies, pins and faults."""
