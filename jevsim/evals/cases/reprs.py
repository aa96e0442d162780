"""Lists and dicts as Python and numpy print them, which is how pandas saves them in a cell."""

import ast
import json
import re
import warnings

_TOKEN = re.compile(
    r"""(?P<text>'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+")
    |(?P<number>-?\d+(?:\.\d*)?(?:e[-+]?\d+)?)
    |(?P<word>True|False|None|nan)
    |(?P<open>[\[{])|(?P<close>[\]}])|(?P<colon>:)
    |(?P<filler>[\s,)]+|(?:array|np\.\w+)\(|dtype=[\w'<]+)""",
    re.VERBOSE,
)
_WORDS = {"True": "true", "False": "false", "None": "null", "nan": "null"}


def repr_as_json(text: str) -> str | None:
    """Rewrite a printed list or dict as JSON. Return None if the text is something else.

    `ast.literal_eval` won't do: numpy prints no commas, so it would join all the texts into one.
    """
    pieces: list[str] = []
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None:
            return None
        position = token.end()
        kind = token.lastgroup
        if kind == "filler":
            continue
        piece = _WORDS.get(token[0], token[0])
        if kind == "number":
            piece = re.sub(r"\.(?!\d)", ".0", piece)
        elif kind == "text":
            try:
                piece = json.dumps(_unquoted(piece))
            except (SyntaxError, ValueError):
                return None
        if pieces and pieces[-1] not in ("[", "{", ":") and kind not in ("close", "colon"):
            pieces.append(",")
        pieces.append(piece)
    return "".join(pieces)


def _unquoted(literal: str) -> str:
    if "\\" not in literal:
        return literal[1:-1]
    # Python only warns of an escape that it doesn't know, and keeps it as it is.
    with warnings.catch_warnings(action="ignore"):
        return str(ast.literal_eval(literal))
