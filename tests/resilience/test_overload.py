"""Callers that misbehave for a few seconds do not crowd out one that behaves."""

import statistics
import time
from contextlib import ExitStack
from functools import partial

from harness import unique
from harness.faults import cap_memory, figure, in_background, measure, peak_memory, stalled_request
from harness.server import Caller
from resilience.app import TOPIC, VHOST

GUESSERS, SECONDS, MOST_CALLS = 48, 3, 500


def repeat(call):
    """How long each call took, in ms, over a few seconds."""
    end, times = time.monotonic() + SECONDS, []
    while (start := time.monotonic()) < end and len(times) < MOST_CALLS:
        call()
        times.append(1000 * (time.monotonic() - start))
    return times


def test_a_flood_of_wrong_passwords_does_not_starve_a_known_caller(server, app, ns):
    """Half the guesses are at the caller's own account, half at one that only a full hash can check."""
    unseen = server.account(ns)
    server.stop()
    cap_memory(server.start())
    app.create(VHOST, "jobs", expect=201)

    def look_up():
        app.create(VHOST, "jobs", expect=200)

    def guess(account):
        Caller(server.url, (account.auth[0], unique("guess")), ns).get("tenants", expect=403, timeout=120)

    def flood(account):
        return [in_background(repeat, partial(guess, account)) for _ in range(GUESSERS // 2)]

    alone = statistics.median(repeat(look_up))
    guessers, others = flood(unseen), flood(app.caller)
    beside = statistics.median(repeat(look_up))
    guesses = statistics.median(ms for guesser in guessers for ms in guesser.result())
    assert all(guesser.result() for guesser in others)

    figure("median ms of a look-up alone, in the flood, and of a guess", (round(alone), round(beside), round(guesses)))
    figure("peak MiB", peak_memory(server))
    measure("architecture", "the known caller skips the guessers' queue", beside < guesses / 2, ours=True)
    assert peak_memory(server) < 512


def test_half_sent_requests_do_not_block_others(server, app):
    with ExitStack() as connections:
        for _ in range(200):
            connections.enter_context(stalled_request(server))

        app.create(TOPIC, "orders", expect=201)
        figure("peak MiB", peak_memory(server))
        measure("architecture", "memory stays under 512 MiB", peak_memory(server) < 512, ours=True)
