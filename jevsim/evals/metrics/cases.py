"""Test cases and the names of their fields, spelt as in deepeval."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, InitVar, dataclass
from enum import Enum
from typing import Any, Literal

from jevsim.core.errors import InputError
from jevsim.core.text import clip


class SingleTurnParams(Enum):
    """The fields of an `LLMTestCase` that a `JevEval` can show to Jev."""

    INPUT = "input"
    ACTUAL_OUTPUT = "actual_output"
    EXPECTED_OUTPUT = "expected_output"
    CONTEXT = "context"
    RETRIEVAL_CONTEXT = "retrieval_context"
    TOOLS_CALLED = "tools_called"
    EXPECTED_TOOLS = "expected_tools"
    METADATA = "metadata"
    TAGS = "tags"
    MCP_SERVERS = "mcp_servers"
    MCP_TOOLS_CALLED = "mcp_tools_called"
    MCP_RESOURCES_CALLED = "mcp_resources_called"
    MCP_PROMPTS_CALLED = "mcp_prompts_called"


class MultiTurnParams(Enum):
    """The fields of a conversation and its turns that a `ConversationalJevEval` can show."""

    ROLE = "role"
    CONTENT = "content"
    RETRIEVAL_CONTEXT = "retrieval_context"
    TOOLS_CALLED = "tools_called"
    MCP_TOOLS = "mcp_tools_called"
    MCP_RESOURCES = "mcp_resources_called"
    MCP_PROMPTS = "mcp_prompts_called"
    SCENARIO = "scenario"
    EXPECTED_OUTCOME = "expected_outcome"
    CHATBOT_ROLE = "chatbot_role"
    USER_DESCRIPTION = "user_description"
    CONTEXT = "context"
    METADATA = "metadata"
    TAGS = "tags"


@dataclass
class ToolCall:
    """A call of a tool that the application made, or was expected to make."""

    name: str
    _: KW_ONLY
    type: str = "FUNCTION"
    description: str | None = None
    reasoning: str | None = None
    output: Any = None
    input_parameters: dict[str, Any] | None = None


@dataclass(kw_only=True)
class _Evidence:
    """The fields that say what was retrieved and called for one response."""

    retrieval_context: list[str] | None = None
    tools_called: list[ToolCall] | None = None
    mcp_tools_called: list[Any] | None = None
    mcp_resources_called: list[Any] | None = None
    mcp_prompts_called: list[Any] | None = None


@dataclass(kw_only=True)
class _Annotated:
    """A base class that holds `metadata` and checks the fields after construction."""

    metadata: dict[str, Any] | None = None
    # deepeval's older name for `metadata`.
    additional_metadata: InitVar[dict[str, Any] | None] = None

    def __post_init__(self, additional_metadata: dict[str, Any] | None) -> None:
        if self.metadata is None:
            self.metadata = additional_metadata
        self._check()

    def _check(self) -> None:
        raise NotImplementedError


@dataclass(kw_only=True)
class _Case(_Annotated):
    """The fields that both kinds of test case have."""

    name: str | None = None
    context: list[str] | None = None
    tags: list[str] | None = None
    comments: str | None = None
    mcp_servers: list[Any] | None = None
    # `assert_test` warns of a flaky case that fails, and does not raise.
    flaky: bool = False


@dataclass
class Turn(_Annotated, _Evidence):
    """One message of a conversation."""

    role: Literal["user", "assistant"]
    content: str
    _: KW_ONLY
    user_id: str | None = None

    def _check(self) -> None:
        if self.role not in ("user", "assistant"):
            raise InputError(f"a turn's role is 'user' or 'assistant', not {self.role!r}.")
        _require_text("a turn's `content`", self.content)


@dataclass
class ConversationalTestCase(_Case):
    """A conversation, for a `ConversationalJevEval` to score."""

    turns: list[Turn]
    _: KW_ONLY
    scenario: str | None = None
    expected_outcome: str | None = None
    chatbot_role: str | None = None
    user_description: str | None = None

    def _check(self) -> None:
        given: Any = self.turns
        if not isinstance(given, list | tuple) or not given:
            raise InputError("a conversation needs `turns`: a list of at least one Turn.")
        self.turns = [Turn(**turn) if isinstance(turn, Mapping) else turn for turn in given]
        for turn in self.turns:
            if not (hasattr(turn, "role") and hasattr(turn, "content")):
                raise InputError(f"each of `turns` must be a Turn, not {clip(repr(turn))}.")


@dataclass
class LLMTestCase(_Case, _Evidence):
    """An input and the application's response, for a `JevEval` to score."""

    input: str
    actual_output: str | None = None
    _: KW_ONLY
    expected_output: str | None = None
    expected_tools: list[ToolCall] | None = None
    token_cost: float | None = None
    completion_time: float | None = None

    def _check(self) -> None:
        _require_text("`input`", self.input)
        if self.actual_output is not None:
            _require_text("`actual_output`", self.actual_output)


def _require_text(what: str, value: object) -> None:
    if not isinstance(value, str):
        raise InputError(f"{what} must be text, not {clip(repr(value))}.")
