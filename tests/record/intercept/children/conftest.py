import faulthandler

import pytest


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.jsonl"


@pytest.fixture(autouse=True)
def no_hang():
    """A deadlock shows where it is, and ends the run."""
    faulthandler.dump_traceback_later(60, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()
