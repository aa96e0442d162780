"""Judges' names as people say them."""

import re

# What nobody says aloud: a model's maker or a function's module, and a snapshot's date or digest.
_UNSPOKEN = re.compile(r"^python:.*:|^.*/|-20\d\d-?\d\d-?\d\d$|@[0-9a-f]{8,}$")
_JEV = re.compile(r"^jev-(?=\d|latest)")


def spoken_name(model: str) -> str:
    """Shorten a model's name, such as "gpt-4o-2024-08-06" to "gpt-4o"."""
    return _JEV.sub("Jev ", _UNSPOKEN.sub("", model)) or model
