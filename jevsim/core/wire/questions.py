"""Questions as they go on the wire."""

import re
from collections.abc import Mapping
from functools import cached_property
from hashlib import sha256
from typing import Any

import msgspec

from jevsim.core.wire.limits import MAX_LEVELS, MAX_OPTIONS

DEFAULT_MODEL = "jev-latest"
QUESTION_TYPES = ("noul", "choice", "score")
NOUL_OPTIONS = ("false", "true")


def is_jev(model: str) -> bool:
    """Whether a name is Jev's, with or without a gateway's prefix. The simulator's is not."""
    return re.search(r"(?:^|[/-])jev(?:-|$)", model) is not None


class Question(msgspec.Struct, frozen=True, omit_defaults=True):
    """One question to Jev: a noul, a choice or a score."""

    type: str
    instructions: Any = None
    criteria: Any = None

    def options(self) -> tuple[str, ...]:
        """List the possible answers in declared order. A score's are "0", "1" and so on."""
        if self.type == "noul":
            return NOUL_OPTIONS
        if self.type == "choice" and isinstance(self.criteria, dict):
            return tuple(self.criteria)
        if self.type == "score" and isinstance(self.criteria, list):
            return tuple(map(str, range(len(self.criteria))))
        return ()

    def problem(self) -> str | None:
        """Say why Jev would not answer this question, or return None if it would."""
        count = len(self.options())
        if self.type == "noul":
            if self.criteria is not None and not isinstance(self.criteria, dict):
                return "a noul's criteria must be an object with `true` and `false`"
            if not self.instructions and not any((self.criteria or {}).values()):
                return "a noul needs instructions or criteria"
        elif self.type == "choice":
            if not 1 <= count <= MAX_OPTIONS:
                return f"a choice's criteria must be an object with 1 to {MAX_OPTIONS} options"
        elif self.type == "score":
            if not 1 <= count <= MAX_LEVELS:
                return f"a score's criteria must be a list of 1 to {MAX_LEVELS} levels"
        else:
            return f"the type must be noul, choice or score, not {self.type!r}"
        return None


def canonical_question(question: Mapping[str, Any]) -> dict[str, Any]:
    """Remove the differences that clients add to a question: field order and null fields."""
    return {name: question[name] for name in sorted(question) if question[name] is not None}


class Questionnaire:
    """The questions of one request, with what is derived from them worked out once.

    Build one and reuse it for every state that gets the same questions.
    """

    def __init__(self, questions: Mapping[str, Question]) -> None:
        self.questions = dict(questions)
        self.options = {key: question.options() for key, question in questions.items()}
        self._subsets: dict[frozenset[str], Questionnaire] = {}

    def only(self, keys: frozenset[str]) -> "Questionnaire":
        """Return the questionnaire that has just these questions."""
        if keys not in self._subsets:
            kept = {key: question for key, question in self.questions.items() if key in keys}
            self._subsets[keys] = Questionnaire(kept)
        return self._subsets[keys]

    @cached_property
    def _canonical_questions(self) -> dict[str, bytes]:
        return {
            key: msgspec.json.encode(canonical_question(msgspec.structs.asdict(question)))
            for key, question in self.questions.items()
        }

    @cached_property
    def canonical(self) -> bytes:
        """The questions, encoded as they go into a request's key."""
        encoded = self._canonical_questions
        return msgspec.json.encode({key: msgspec.Raw(encoded[key]) for key in sorted(encoded)})

    @cached_property
    def digests(self) -> dict[str, int]:
        """A 64-bit digest of each question's content. Its id plays no part: Jev never sees it."""
        return {
            key: int.from_bytes(sha256(encoded).digest()[:8])
            for key, encoded in self._canonical_questions.items()
        }
