"""What the Jev API accepts and charges, as documented in December 2026."""

MAX_OPTIONS = 255
MAX_LEVELS = 10
MAX_BODY_BYTES = 32 << 20
MAX_NESTING = 64
MAX_REQUEST_TOKENS = 64_000
MAX_STATE_TOKENS = 32_000
USD_PER_MILLION_INPUT_TOKENS = 0.042

_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def estimate_tokens(characters: int) -> int:
    """Estimate tokens roughly, for limits and cost estimates. Never report the result as usage."""
    return round(270 + characters / 4.5)


def overflows(state: int, questions: list[int]) -> bool:
    """Whether a state and questions of these lengths in characters are likely to be refused."""
    return (
        estimate_tokens(state + sum(questions)) > MAX_REQUEST_TOKENS
        or estimate_tokens(state + max(questions, default=0)) > MAX_STATE_TOKENS
    )


def too_deep(json: bytes, limit: int = MAX_NESTING) -> bool:
    """Whether JSON text nests deeper than the limit, found without recursion or decoding."""
    if json.count(b"[") + json.count(b"{") <= limit:
        return False
    unescaped = json.replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = b"".join(unescaped.translate(_BRACKETS, _NOT_STRUCTURE).split(b'"')[::2])
    depth = 0
    # Each pass peels the innermost level; what stays open belongs to truncated text.
    while depth <= limit and b"[]" in brackets:
        brackets = brackets.replace(b"[]", b"")
        depth += 1
    return depth > limit or brackets.count(b"[") > limit
