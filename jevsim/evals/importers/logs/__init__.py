"""Transcripts, traces and cassettes of an application, as cases."""
