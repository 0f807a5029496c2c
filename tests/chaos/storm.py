"""Callers, kills and cuts, all at once."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random

import requests

from .calls import Call, calls, namespaces, tenant_topic_definitions
from .model import Model
from .site import Site, start

CALLERS = 8
# A caller must not give up on a request that is still being worked on: the model takes that for its end.
PATIENCE = 300
PAUSE, PAUSE_AFTER_FAILURE = 0.05, 0.3
BETWEEN_KILLS, BETWEEN_CUTS, CUT_LENGTH = (0.5, 2.0), (1.0, 4.0), (0.2, 2.0)


class Storm:
    def __init__(self, site: Site, seed: int) -> None:
        self.site, self.seed, self.model = site, seed, Model()
        self.made: Counter[str] = Counter()
        self.acknowledged: Counter[str] = Counter()
        self.failures: Counter[str] = Counter()
        self.cuts: Counter[str] = Counter()
        self.kills = 0
        self.faults: list[str] = []
        self._calls, self._lock, self._is_over = calls(seed, site.prefix), threading.Lock(), threading.Event()
        for namespace in namespaces(site.prefix):
            site.caller(0, namespace).post("/api/v1/config", tenant_topic_definitions(namespace), expect=200)

    def rage(self, kills: int, after_each: Callable[[], None]) -> None:
        """Afterwards both replicas run, and all links are whole."""
        random = Random(f"kills {self.seed}")
        with self._in_background(self._cut_links, *[self._call] * CALLERS):
            while self.kills < kills:
                time.sleep(random.uniform(*BETWEEN_KILLS))
                self._revive()
                victim = random.choice(self.site.replicas)
                victim.kill()
                self.kills += 1
                start(victim)
                after_each()
        self._revive()

    def make(self, call: Call, replica: int) -> bool:
        """Returns whether it was answered without an error."""
        began, reply = time.monotonic(), self._send(call, replica)
        ended = time.monotonic()
        is_acknowledged = reply is not None and reply.ok and call.acknowledges(reply)
        generated = call.generated(reply.json()) if is_acknowledged and reply and reply.content else {}
        with self._lock:
            self.model.note(call.writes | generated, began, ended, is_acknowledged)
            self.made[call.kind] += 1
            self.acknowledged[call.kind] += is_acknowledged
            if reply is not None and (reply.ok or reply.status_code == 404):
                return True
            self.failures["no reply" if reply is None else str(reply.status_code)] += 1
            if reply is not None and reply.status_code < 500:
                self.faults.append(f"a valid {call.kind} was refused: {reply.text}")
            return False

    def _send(self, call: Call, replica: int) -> requests.Response | None:
        """As through a load balancer: a replica that does not listen is passed over."""
        for each in replica, 1 - replica:
            caller = self.site.caller(each, call.namespace)
            try:
                reply: requests.Response = caller.call(call.method, call.path, call.body, timeout=PATIENCE)
                return reply
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError) as error:
                if "Connection refused" not in str(error):
                    break
        return None

    def _call(self) -> None:
        while not self._is_over.is_set():
            with self._lock:
                call, replica = next(self._calls)
            time.sleep(PAUSE if self.make(call, replica) else PAUSE_AFTER_FAILURE)

    def _cut_links(self) -> None:
        random = Random(f"cuts {self.seed}")
        while not self._is_over.wait(random.uniform(*BETWEEN_CUTS)):
            name, link = random.choice(list(self.site.links.items()))
            with random.choice([link.cut, link.cut, link.hung])():
                self.cuts[name.split()[0]] += 1
                time.sleep(random.uniform(*CUT_LENGTH))

    def _revive(self) -> None:
        for replica in self.site.replicas:
            if not replica.running:
                self.faults.append(f"a replica died by itself: {replica.log.read_text()[-500:]}")
                start(replica)

    @contextmanager
    def _in_background(self, *loops: Callable[[], None]) -> Iterator[None]:
        with ThreadPoolExecutor(len(loops)) as pool:
            running = [pool.submit(loop) for loop in loops]
            try:
                yield
            finally:
                self._is_over.set()
            for each in running:
                each.result()
