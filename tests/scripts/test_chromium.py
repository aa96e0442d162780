"""Installing the browser for the slow tests, with a stand-in for the package manager."""

import os

import pytest

from scripts import chromium

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in is a shell script")


@pytest.mark.parametrize("works", [True, False])
def test_it_asks_the_package_manager_and_tells_whether_that_worked(tmp_path, monkeypatch, works):
    install = f'for name in chromium chromedriver; do /bin/cp "$0" "{tmp_path}/$name"; done'
    manager = tmp_path / "apt-get"
    manager.write_text(
        f'#!/bin/sh\n[ "$1" = update ] && exit\n{install if works else "exit 100"}\n'
    )
    manager.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert chromium.install_chromium() is works
