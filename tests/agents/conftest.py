from importlib.metadata import PackageNotFoundError, version

import pytest

FRAMEWORKS = (
    *("pydantic-ai-slim", "langgraph", "langchain", "litellm", "instructor"),
    *("openai-agents", "deepeval"),
)


def pytest_report_header():
    try:
        return ", ".join(f"{name} {version(name)}" for name in FRAMEWORKS)
    except PackageNotFoundError as error:
        remedy = "Run these tests with: python3 scripts/dev.py test-agents"
        raise pytest.UsageError(f"{error.name} is not installed. {remedy}") from None
