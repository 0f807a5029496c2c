"""Headless Chromium: the one that CHROMIUM names, the one on the PATH, or else Debian's, which is then installed."""

import fcntl
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

IS_ROOT = os.geteuid() == 0
# Without these it calls its makers' hosts.
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def _find():
    names = [os.environ["CHROMIUM"]] if os.environ.get("CHROMIUM") else ["chromium", "chromium-browser"]
    return next(filter(None, map(shutil.which, names)), None)


def _install():
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    apt = [*([] if IS_ROOT else ["sudo", "--non-interactive"]), "apt-get", "--yes", "--option=DPkg::Lock::Timeout=300"]
    for arguments in ["update"], ["install", "--no-install-recommends", "chromium", "fonts-liberation"]:
        done = subprocess.run(
            [*apt, *arguments], env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == 0, f"install Chromium, or set CHROMIUM to its path; apt failed: {done.stderr[-1000:]}"


def program():
    with open(Path(sys.prefix).parent / "chromium.lock", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not _find() and not os.environ.get("CHROMIUM"):
            _install()
    assert (found := _find()), "CHROMIUM does not name a program"
    return found


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # Its sandbox does not start as root.
        browser = playwright.chromium.launch(executable_path=program(), args=OFFLINE, chromium_sandbox=not IS_ROOT)
        try:
            yield browser
        finally:
            browser.close()
