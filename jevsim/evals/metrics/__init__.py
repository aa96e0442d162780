"""The JevEval metrics, with the test cases and functions that deepeval's users know."""
