"""Which of the environment's variables are kept out of the files that jevsim writes."""

import pytest

from jevsim.core.files import write_json
from jevsim.core.secrets import _SECRET_SUFFIXES

# The names under which the providers' own clients look for credentials.
VARIABLES = [
    "OPENAI_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLOUDSDK_AUTH_ACCESS_TOKEN",
    "AZURE_OPENAI_AD_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
]
VALUE = "made-up-0123456789"


@pytest.mark.parametrize("variable", [*VARIABLES, "OPENAI_ORG_ID"])
def test_a_credential_in_the_environment_is_never_written(variable, monkeypatch, tmp_path):
    monkeypatch.setenv(variable, VALUE)
    write_json(tmp_path / "out.json", {"quoted": f"it is {VALUE}"})
    assert (VALUE in (tmp_path / "out.json").read_text()) == (variable not in VARIABLES)


def test_every_suffix_has_a_variable_above():
    for suffix in _SECRET_SUFFIXES:
        assert any(variable.endswith(suffix) for variable in VARIABLES), suffix
