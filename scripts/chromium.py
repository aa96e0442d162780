"""A headless Chromium, for the slow tests of the pages and for measuring them.

`dev.py` imports this before anything is installed, so selenium is imported only when it is used.
"""

import os
import shutil
import subprocess
import sys
from typing import Any

HOW_TO_INSTALL = (
    "The tests of the pages need Chromium or Chrome, and its `chromedriver`, on the PATH. On "
    "Debian the packages are `chromium` and `chromium-driver`."
)
_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_MAC_BROWSER = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
# By package manager, the commands that install both.
_INSTALLS = {
    "apt-get": ("apt-get update", "apt-get install --yes chromium chromium-driver"),
    "dnf": ("dnf install --assumeyes chromium chromedriver",),
    "apk": ("apk add chromium chromium-chromedriver",),
    "pacman": ("pacman --sync --needed --noconfirm chromium",),
    "brew": ("brew install --cask google-chrome chromedriver",),
}
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def find_chromium() -> tuple[str, str] | None:
    """Return the paths of the browser and of its driver, or None if either is missing."""
    browser = next(filter(None, map(shutil.which, (*_BROWSERS, _MAC_BROWSER))), None)
    driver = shutil.which("chromedriver")
    return (browser, driver) if browser and driver else None


def install_chromium() -> bool:
    """Install the browser and its driver if they are missing, and tell whether they are there."""
    manager = next(filter(shutil.which, _INSTALLS), None)
    if manager and not find_chromium():
        needs_sudo = manager != "brew" and not _is_root() and shutil.which("sudo")
        for command in _INSTALLS[manager]:
            words = ["sudo", *command.split()] if needs_sudo else command.split()
            print("Installing Chromium:", *words, file=sys.stderr)
            if subprocess.call(words):
                break
    return find_chromium() is not None


def open_chromium() -> Any:
    """Start the browser, and return its selenium driver."""
    from selenium import webdriver

    found = find_chromium()
    if not found:
        raise FileNotFoundError(HOW_TO_INSTALL)
    options = webdriver.ChromeOptions()
    options.binary_location = found[0]
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in _FLAGS.split():
        options.add_argument(flag)
    if _is_root():
        # Chromium refuses to start its sandbox as root, as in a container.
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(found[1]))


def _is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0
