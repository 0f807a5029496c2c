"""Sixteen publishers and eight readers of one subscription, on two replicas that are killed in turn.

Readers' clocks cannot tell when the bus made a delivery, only that it was between a request and its reply. So each
check fails only on what no timing can explain. The timeout is long beside a call, so that the checks have teeth.
"""

import http.client
import itertools
import json
import random
import threading
import time
from collections import defaultdict
from dataclasses import dataclass

import pytest
from harness.faults import figure, in_background

PUBLISHERS, READERS, MESSAGES, KILLS, TIMEOUT = 16, 8, 100_000, 10, 3
SUBSCRIPTION = "c/subscriptions/s"
# One commit in ten dawdles after it has drawn its ids, which invites the other replica's to overtake it.
SLOW_COMMITS = """
    create function dawdle() returns trigger language plpgsql
    as 'begin perform pg_sleep(0.03) where random() < 0.1; return null; end';
    create trigger dawdle after insert on maas_bus.messages execute function dawdle()"""


@dataclass
class Receive:
    """`ids` is None if the call failed: then it may have taken messages that nobody saw."""

    asked: float
    answered: float
    ids: list | None


class Connection:
    """One caller's connection, which turns to the other replica when a call fails. Far cheaper than `requests`."""

    def __init__(self, replicas, number):
        self._ports = itertools.islice(itertools.cycle([replica.port for replica in replicas]), number, None)
        self._http, self.failures = None, 0

    def attempt(self, method, path, body):
        """The reply's JSON, or None if a replica died under the call."""
        self._http = self._http or http.client.HTTPConnection("127.0.0.1", next(self._ports), timeout=60)
        try:
            self._http.request(method, f"/v1/channels/{path}", json.dumps(body), {"Content-Type": "application/json"})
            reply = self._http.getresponse()
            content = reply.read()
        except (ConnectionError, http.client.HTTPException):
            self._http.close()
            self._http, self.failures = None, self.failures + 1
            time.sleep(0.01)
            return None
        assert reply.status in (200, 204), content
        return json.loads(content or "{}")

    def insist(self, *call):
        deadline = time.monotonic() + 60
        while (reply := self.attempt(*call)) is None:
            assert time.monotonic() < deadline, "no replica answers"
        return reply


class Traffic:
    def __init__(self, replicas):
        self.replicas, self.over = replicas, threading.Event()
        self.acknowledged, self.texts, self.receives, self.completed = {}, {}, [], []

    def publish(self, number):
        """Mixes single messages with batches, and repeats a failed call with the same references."""
        connection, chance = Connection(self.replicas, number), random.Random(number)
        texts, ids = (f"{number}-{n}" for n in range(MESSAGES // PUBLISHERS)), []
        while not self.over.is_set() and (batch := list(itertools.islice(texts, chance.choice([1, 1, 1, 10, 50])))):
            bodies = [{"message": text, "message_origination_reference": text} for text in batch]
            if len(batch) == 1:
                receipts = [connection.insist("POST", "c/messages", bodies[0])]
            else:
                receipts = connection.insist("POST", "c/messages/batch", {"messages": bodies})
            ids += [int(receipt["id"]) for receipt in receipts]
            self.acknowledged.update(zip(ids[-len(batch) :], batch))
        assert ids == sorted(ids), "one publisher's messages changed places"
        return connection.failures

    def read(self, number):
        """Completes all but about one message in a hundred, which must come again."""
        connection, chance = Connection(self.replicas, number), random.Random(-number)
        while not self.over.is_set():
            asked = time.monotonic()
            found = connection.attempt("PUT", f"{SUBSCRIPTION}/messages/receive", {"wait": 0.5})
            ids = None if found is None else [int(message["id"]) for message in found]
            self.receives.append(Receive(asked, time.monotonic(), ids))
            for id, message in zip(ids or (), found or ()):
                assert self.texts.setdefault(id, message["message"]) == message["message"]
            if done := [id for id in ids or () if chance.random() > 0.01]:
                connection.insist("PUT", f"{SUBSCRIPTION}/messages/complete", {"ids": done})
                self.completed.append((time.monotonic(), done))


def deliveries(receives):
    """For each message, the receives that returned it, in the order of their replies."""
    found = defaultdict(list)
    for receive in sorted(receives, key=lambda receive: receive.answered):
        for id in receive.ids or ():
            found[id].append(receive)
    return found


def shared(delivered):
    """Messages with two deliveries that were both made within less than the timeout."""
    return [
        id
        for id, receives in delivered.items()
        for one, other in itertools.combinations(receives, 2)
        if other.answered - min(one.asked, other.asked) < TIMEOUT
    ]


def overtaken(delivered, receives):
    """Messages first asked for only after a higher one had arrived, and that no failed receive can have taken.

    A failed receive explains a late message only if it began before the higher one arrived, and if a timeout passed
    between it and the message's arrival. It explains a hundred at most, so the other result is those it does explain.
    """
    failed = [receive for receive in receives if receive.ids is None]
    unexplained, explained, higher_arrived = [], [], float("inf")
    for id in sorted(delivered, reverse=True):
        first = delivered[id][0]
        if min(receive.asked for receive in delivered[id]) > higher_arrived:
            # Readers are never ten seconds apart, so an older failure took older messages.
            latest = min(higher_arrived, first.answered - TIMEOUT)
            is_explained = any(lost.asked <= latest and lost.answered >= higher_arrived - 10 for lost in failed)
            (explained if is_explained else unexplained).append(id)
        higher_arrived = min(higher_arrived, first.answered)
    return unexplained, explained


def test_the_checks_see_the_faults_that_they_are_for():
    in_order = [Receive(0, 1, [1]), Receive(0.5, 0.8, [2]), Receive(3, 3.5, [1])]
    assert (shared(deliveries(in_order)), overtaken(deliveries(in_order), in_order)) == ([], ([], []))

    assert shared(deliveries([Receive(0, 1, [1]), Receive(2, 2.5, [1])])) == [1]

    late = [Receive(0, 1, [2]), Receive(4, 5, [1])]
    assert overtaken(deliveries(late), late) == ([1], [])
    assert overtaken(deliveries(late), [*late, Receive(2, 3, None)]) == ([1], [])
    assert overtaken(deliveries(late), [*late, Receive(0, 1, None)]) == ([], [1])


@pytest.mark.timeout(420)
def test_every_acknowledged_message_is_delivered_in_order_and_to_one_reader_at_a_time(new_bus, postgres):
    first = new_bus()
    postgres.execute(SLOW_COMMITS, first.database)
    replicas = [first, new_bus(database=first.database)]
    first.client.put(SUBSCRIPTION, default_read_timeout=TIMEOUT)
    traffic, began = Traffic(replicas), time.monotonic()
    readers = [in_background(traffic.read, number) for number in range(READERS)]
    publishers = [in_background(traffic.publish, number) for number in range(PUBLISHERS)]

    def until(reached):
        while not reached():
            for worker in readers + publishers:
                if worker.done():
                    worker.result()
            assert time.monotonic() - began < 360, f"{len(traffic.acknowledged)} sent, {len(traffic.texts)} delivered"
            time.sleep(0.05)

    idle = [{"name": "s", "lag": 0, "unfinished": 0, "dead": 0}]
    try:
        for kill in range(KILLS):
            until(lambda due=(kill + 1) * MESSAGES // (KILLS + 2): len(traffic.acknowledged) >= due)
            replicas[kill % 2].kill()
            replicas[kill % 2].start()
        until(lambda: all(publisher.done() for publisher in publishers))
        until(lambda: first.client.get("c/status")["subscriptions"] == idle)
    finally:
        traffic.over.set()
    interrupted = sum(publisher.result() for publisher in publishers)
    for reader in readers:
        reader.result()

    delivered = deliveries(traffic.receives)
    unexplained, explained = overtaken(delivered, traffic.receives)
    failed = sum(receive.ids is None for receive in traffic.receives)
    figure("seconds", round(time.monotonic() - began))
    figure("publishes and receives that a kill interrupted", (interrupted, failed))
    figure("messages delivered more than once", sum(len(each) > 1 for each in delivered.values()))
    figure("messages whose first delivery died with a replica", len(explained))
    assert interrupted >= KILLS and failed, "the kills met no traffic"
    assert len(traffic.acknowledged) == len(set(traffic.acknowledged.values())) == MESSAGES
    is_same = traffic.texts == traffic.acknowledged  # apart from the assert, whose diff would take minutes
    assert is_same, f"lost or stored twice: {sorted(traffic.texts.items() ^ traffic.acknowledged.items())[:20]}"
    assert all(receive.ids == sorted(set(receive.ids)) for receive in traffic.receives if receive.ids)
    assert unexplained == [] and len(explained) <= 100 * failed
    assert shared(delivered) == []
    assert [id for at, ids in traffic.completed for id in ids if any(r.asked > at for r in delivered[id])] == []
