"""Which of the environment's variables are kept out of the files that jevsim writes."""

import pytest

from jevsim.core.files import write_json

VALUE = "made-up-0123456789"
SECRET = [
    *("OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"),
    *("AZURE_OPENAI_AD_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AWS_BEARER_TOKEN_BEDROCK", "GITHUB_TOKEN", "HF_TOKEN", "AZURE_OPENAI_KEY", "API_KEY"),
    *("PGPASSWORD", "DB_PASS", "CLIENT_SECRET", "OPENAI_API_KEY_2", "SECRET_KEY_BASE", "hf_token"),
]
ORDINARY = ["OPENAI_ORG_ID", "CACHE_KEY", "LANGFUSE_PUBLIC_KEY", "TOKEN_FILE", "PWD", "MONKEY"]


def written(tmp_path, text):
    write_json(tmp_path / "out.json", {"quoted": f"it is {text}"})
    return (tmp_path / "out.json").read_text()


@pytest.mark.parametrize("variable", SECRET + ORDINARY)
def test_a_credential_in_the_environment_is_never_written(variable, monkeypatch, tmp_path):
    monkeypatch.setenv(variable, VALUE)
    assert (VALUE in written(tmp_path, VALUE)) == (variable in ORDINARY)


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("KEY", "1"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("ADMIN_PASSWORD", "Password"),
        ("TOKEN_LIMIT", "10000000"),
        ("EOS_TOKEN", "<|endoftext|>"),
        ("LOOKUP_KEY", "customer_id"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/ann/service-account.json"),
        ("DATABASE_URL", "postgres://db.test/shop"),
    ],
)
def test_a_common_value_is_no_secret(variable, value, monkeypatch, tmp_path):
    monkeypatch.setenv(variable, value)
    assert f"it is {value}" in written(tmp_path, value)


def test_the_password_of_an_address_is_a_secret(monkeypatch, tmp_path):
    address = f"postgres://ann:{VALUE}@db.test/shop"
    monkeypatch.setenv("DATABASE_URL", address)
    assert "postgres://ann:[secret]@db.test/shop" in written(tmp_path, address)
