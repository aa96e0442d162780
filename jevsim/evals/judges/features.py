"""The parts of a chat request that not every server takes, and finding out which this one does."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

Features = frozenset[str]
"""The features that a request uses."""

LOGPROBS = "logprobs"
SCHEMA = "schema"
# These three go with LOGPROBS: the older name of the limit on a reply's length, a temperature of
# 0, and more alternatives to a token than `FEW_TOP_LOGPROBS`.
MAX_TOKENS = "max_tokens"
TEMPERATURE = "temperature"
MANY_LOGPROBS = "many logprobs"

# Azure, Alibaba and OpenAI's newer models list no more alternatives to a token than this.
FEW_TOP_LOGPROBS = 5
# No API lists more than this.
MAX_TOP_LOGPROBS = 20
# A request asks for this many more alternatives than options, since a letter has several spellings.
SPARE_LOGPROBS = 2


@cache
def feature_sets(offered: Features, options: int) -> Sequence[Features]:
    """The ways to ask a question with so many options, the best first.

    Doing without a feature always leads to a later one. A replay looks for them in this order, so
    it must not change.
    """
    schemas = [Features({SCHEMA}), Features()] if SCHEMA in offered else [Features()]
    if LOGPROBS not in offered or options > MAX_TOP_LOGPROBS:
        return schemas
    widths = []
    if options + SPARE_LOGPROBS > FEW_TOP_LOGPROBS:
        widths.append({MANY_LOGPROBS})
    if options <= FEW_TOP_LOGPROBS:
        widths.append(set())
    with_logprobs = [
        schema | sampling | width | {LOGPROBS}
        for schema in schemas
        # A model that refuses a temperature is new enough to refuse the older name too.
        for sampling in ({MAX_TOKENS, TEMPERATURE}, {TEMPERATURE}, set())
        for width in widths
    ]
    return with_logprobs + schemas


def given_up(ways: Sequence[Features], used: Features) -> Features:
    """The features that a recorded request must have done without, to be asked as it was."""
    dropped = ways[0] - used
    if LOGPROBS not in dropped:
        return dropped
    # Where every way with log-probabilities needs many, a cap on them is enough to explain it.
    needs_many = all(MANY_LOGPROBS in way for way in ways if LOGPROBS in way)
    return (dropped & {SCHEMA}) | {MANY_LOGPROBS if needs_many else LOGPROBS}


class Support:
    """What a server has shown of its features, whatever the order in which it showed it.

    It lacks a feature if a question was answered by doing without it, and none by using it.
    """

    def __init__(self) -> None:
        self._used: set[str] = set()
        self._done_without: set[str] = set()
        # The ways in which it has given a live answer, and how often each other was tried.
        self.proven: set[Features] = set()
        self.trials: Counter[Features] = Counter()

    def note(self, used: Features, done_without: Iterable[str]) -> None:
        """Take in how an answer was got, whether live or from a cassette."""
        self._used |= used
        self._done_without.update(done_without)

    def best(self, ways: Sequence[Features], refused: set[str]) -> Features:
        """The best way that needs nothing which is lacking, or was refused to this question."""
        lacking = refused | (self._done_without - self._used)
        return next(way for way in ways if not way & lacking)
