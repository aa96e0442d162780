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

# These rates are rules of thumb. None was measured on a service.
_CHARACTERS_PER_TOKEN = 4.5
_ASCII = bytes(range(128))
# The tokens that a character takes in other scripts than Latin, by its first byte in UTF-8.
_TOKENS_PER_CHARACTER = (
    # Greek, Cyrillic, Armenian, Hebrew and Arabic.
    (bytes(range(0xCE, 0xE0)), 1 / 3),
    # The scripts of India and South-East Asia.
    (b"\xe0\xe1", 1 / 2),
    # Chinese, Japanese, Korean and emoji.
    (bytes(range(0xE3, 0xF5)), 1),
)


def english_length(text: bytes, characters_per_token: float = _CHARACTERS_PER_TOKEN) -> int:
    """The length in characters of an English text with about as many tokens as this UTF-8."""
    if text.isascii():
        return len(text)
    length: float = len(text.decode(errors="replace"))
    others = text.translate(None, _ASCII)
    for first_bytes, tokens in _TOKENS_PER_CHARACTER:
        count = len(others) - len(others.translate(None, first_bytes))
        length += count * (tokens * characters_per_token - 1)
    return round(length)


def estimate_tokens(characters: int) -> int:
    """Estimate a request's tokens roughly, from its `english_length`. Never report it as usage."""
    return round(270 + characters / _CHARACTERS_PER_TOKEN)


def overflows(state: int, questions: list[int]) -> bool:
    """Whether a state and questions, each given by its `english_length`, are likely refused."""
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
