import sys
from contextlib import contextmanager

import pytest

from tests.record.providers.clients import CREDENTIALS, KEY
from tests.record.providers.services import Service


@pytest.fixture
def service():
    with Service() as server:
        yield server


@pytest.fixture(autouse=True)
def signed_in(monkeypatch, tmp_path):
    """Credentials for the length of a `with`. Outside it there are none, not even in a file."""
    for name in ("HOME", "CLOUDSDK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path))

    def sign_in_to_google(*_, **__):
        from google.oauth2.credentials import Credentials

        credentials = Credentials(KEY)
        credentials.refresh = lambda request: None
        return credentials, "p"

    @contextmanager
    def credentials():
        with monkeypatch.context() as patch:
            for name, value in CREDENTIALS.items():
                patch.setenv(name, value)
            patch.setattr("google.auth.default", sign_in_to_google)
            yield
        if session := getattr(sys.modules.get("boto3"), "DEFAULT_SESSION", None):
            session._session._credentials = None

    return credentials
