"""HTTP load from wrk, and the floor that it is compared with."""

import base64
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harness import eventually
from harness.server import Caller, free_port

SECONDS = int(os.environ.get("BENCH_SECONDS", "8"))
# Debian keeps nginx off the PATH of ordinary users.
PROGRAMS = {name: shutil.which(name) or shutil.which(name, path="/usr/sbin") for name in ("wrk", "nginx")}

WRK_SCRIPT = """
local bodies, requests, at = {%s}, {}, 0
init = function()
  for i, body in ipairs(bodies) do requests[i] = wrk.format("POST", nil, nil, body) end
end
request = function() at = at %% #requests + 1; return requests[at] end
done = function(s, latency)
  local e = s.errors
  print(string.format("RESULT %%f %%f %%d", s.requests / s.duration * 1e6, latency:percentile(99) / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""

NGINX_CONFIGURATION = """
daemon off; worker_processes auto; pid pid; events {}
http {
  access_log off; keepalive_requests 1000000;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  server { listen 127.0.0.1:%d; return 200 '%s'; }
}
"""


class Load(NamedTuple):
    per_s: float
    p99_ms: float
    failures: int


def load(caller: Caller, path: str, bodies: Sequence[str]) -> Load:
    """Posts the bodies in turn, over 64 connections."""
    time.sleep(2)  # lets the server finish the requests that the last run of wrk abandoned
    token = base64.b64encode(":".join(caller.auth).encode()).decode()
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(WRK_SCRIPT % ",".join(f"[[{body}]]" for body in bodies))
        script.flush()
        wrk = [str(PROGRAMS["wrk"]), "-t1", "-c64", f"-d{SECONDS}s", "--timeout", "20s", "-s", script.name]
        headers = ["-H", f"Authorization: Basic {token}", "-H", f"X-Origin-Namespace: {caller.namespace}"]
        output = subprocess.check_output([*wrk, *headers, caller.url + path], text=True)
    rate, p99, failures = output.partition("RESULT")[2].split()
    return Load(float(rate), float(p99), int(failures))


def over_rounds(rounds: Sequence[Load]) -> Load:
    """The medians, and every failure."""
    return Load(
        per_s=round(statistics.median(each.per_s for each in rounds)),
        p99_ms=round(statistics.median(each.p99_ms for each in rounds), 1),
        failures=sum(each.failures for each in rounds),
    )


@contextmanager
def nginx_answering(reply: str) -> Iterator[str]:
    """The floor for a look-up: nginx sending the same reply as fixed text, with no work at all. Yields its URL."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nginx.conf").write_text(NGINX_CONFIGURATION % (port, reply))
        nginx = subprocess.Popen([str(PROGRAMS["nginx"]), "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
        try:
            eventually(Path(folder, "pid").exists)
            yield f"http://127.0.0.1:{port}"
        finally:
            nginx.terminate()
            nginx.wait()
