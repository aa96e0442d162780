"""The table of settings, and the entry points that are made from it."""

import inspect

import pytest

import jevsim
from jevsim.core.modes import MODES
from jevsim.core.settings import ROWS, rows_at
from jevsim.evals.run.config import Redaction
from jevsim.record.cassette.volatile_kinds import KINDS


def test_the_table_agrees_with_what_it_is_too_light_to_import():
    assert ROWS["mode"].choices == MODES
    assert all(kind in ROWS["volatile"].meaning for kind in KINDS)
    keys = {row.spelling("project") for row in rows_at("project")}
    of_runs = {f"redact.{name}" for name in Redaction.__struct_fields__}
    assert {key for key in keys if key.startswith("redact.")} == of_runs


def test_use_and_transport_show_their_keywords():
    assert list(inspect.signature(jevsim.use).parameters) == list(ROWS)
    assert list(inspect.signature(jevsim.Transport).parameters) == [*ROWS, "upstream"]
    with pytest.raises(TypeError, match="Did you mean 'cassette'"):
        jevsim.use("replay", casette="a.jsonl")


@pytest.mark.parametrize("command", ["serve", "exec"])
def test_the_server_has_a_flag_for_each_of_its_rows_and_no_other(cli, command):
    words = cli(command, "--help").out.split()
    for row in ROWS.values():
        # `serve --allow-host` is another thing, and one letter shorter.
        assert (row.spelling("server") in words) == bool({"server", command} & set(row.entries))
