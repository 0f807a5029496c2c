"""A real Prometheus and its promtool: those on the PATH, or else a copy in the build folder. No system service."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import requests
import yaml

from . import eventually
from .server import free_port

# Beside the suite's Python packages.
OWN_COPY = Path(sys.prefix).parent / "prometheus"


def _run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise ChildProcessError(f"{command[0]}: {done.stderr[-1000:]}")


def _from_debian(folder):
    """Unpacks the package, since installing it would start a service."""
    if os.geteuid() == 0:
        _run("apt-get", "update", cwd=folder)
    _run("apt-get", "download", "prometheus", cwd=folder)
    # From Debian 13 on, promtool has a package of its own.
    subprocess.run(["apt-get", "download", "promtool"], cwd=folder, capture_output=True)
    for package in folder.glob("*.deb"):
        _run("dpkg-deb", "--extract", package, ".", cwd=folder)


def _from_conda_forge(folder):
    options = "--yes", "--quiet", "--override-channels", "--channel=conda-forge"
    _run("micromamba", "create", *options, f"--prefix={folder}/usr", "prometheus", cwd=folder)


@cache
def program(name):
    """The path of `prometheus` or `promtool`."""
    if found := shutil.which(name):
        return found
    OWN_COPY.mkdir(exist_ok=True)
    with open(OWN_COPY / "lock", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        failures = []
        for install in _from_debian, _from_conda_forge:
            if (OWN_COPY / name).exists():
                break
            with tempfile.TemporaryDirectory(dir=OWN_COPY) as folder:
                try:
                    install(Path(folder))
                    for each in "prometheus", "promtool":
                        Path(folder, "usr/bin", each).replace(OWN_COPY / each)
                except OSError as error:
                    failures.append(str(error))
    assert (OWN_COPY / name).exists(), f"put prometheus and promtool on the PATH; installing them failed: {failures}"
    return OWN_COPY / name


def lint(text):
    """The remarks of `promtool check metrics`. Text that does not parse fails the test."""
    done = subprocess.run([program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
    assert done.returncode in (0, 3), done.stderr  # 3 is for remarks on style
    return done.stderr.splitlines()


@contextmanager
def scraping(jobs, folder):
    """Runs Prometheus with these scrape configs, and yields a function that reads its HTTP API."""
    address, log = f"127.0.0.1:{free_port()}", folder / "log"
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    options = "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"
    with open(log, "w") as output:
        child = subprocess.Popen([program("prometheus"), *options], cwd=folder, stdout=output, stderr=output)

    def is_ready():
        assert child.poll() is None, log.read_text()[-2000:]
        try:
            return requests.get(f"http://{address}/-/ready", timeout=5).ok
        except requests.RequestException:
            return False

    def read(path, **parameters):
        reply = requests.get(f"http://{address}/api/v1/{path}", parameters, timeout=30)
        assert reply.ok, reply.text
        return reply.json()["data"]

    try:
        eventually(is_ready, 60)
        yield read
    finally:
        child.kill()
        child.wait()
