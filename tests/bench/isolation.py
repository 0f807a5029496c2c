"""An isolated Kafka instance, beside the same cluster and listener without isolation."""

import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from harness.kafka_api import scram, scram_instance
from harness.server import Maas
from harness.services import Kafka

from .common import Figures, Results, classifiers, server, timed
from .load import compare
from .lookups import with_topics
from .topics import ROUNDS, SETTLE_SECONDS, apply, clear, documents, signed_in

TENANTS, DEFINITIONS = 100, 10
SINGLE_CREATES = 11


@contextmanager
def plain_and_isolated(maas: Maas, kafka: Kafka, ns: str) -> Iterator[tuple[Maas, Maas]]:
    """Both hand out a SCRAM credential, so their replies are of a size. `maas` is the isolated one."""
    shared = {**scram_instance(kafka, "k1", clients=[scram()]), "default": True}
    maas.manager.put("kafka/instance", {**shared, "isolation": "namespace"}, expect=200)
    with server(kafka) as plain:
        plain.manager.put("kafka/instance", shared, expect=200)
        try:
            yield plain, maas
        finally:
            # Takes its Kafka user along, which the sweep of topics would leave.
            maas.manager.delete("namespace", {"namespace": ns}, expect=200, timeout=600)


def beside_plain(plain: Sequence[float], isolated: Sequence[float]) -> Figures:
    without, seconds = statistics.median(plain), statistics.median(isolated)
    rounds = list(zip(isolated, plain))
    return {"s": seconds, "without_s": without, "ratio": round(seconds / without, 2), "rounds_s": rounds}


def isolated_tenants(maas: Maas, kafka: Kafka, ns: str) -> Results:
    new, total = [{"externalId": f"t{i}"} for i in range(TENANTS)], TENANTS * DEFINITIONS

    def one_round(side: Maas) -> tuple[float, float]:
        """The time of all the tenants' topics, and then of one more topic."""
        agent = signed_in(side, ns)
        apply(agent, documents("tenant-topic", classifiers(ns, DEFINITIONS)))
        seconds = timed(lambda: agent.post("synchronize-tenants", new, expect=200, timeout=900))
        assert len(kafka.topics(f"maas.{ns}.")) == total
        time.sleep(SETTLE_SECONDS)

        def create(classifier: dict[str, str]) -> float:
            return timed(lambda: agent.post("kafka/topic", {"classifier": classifier}, expect=201))

        single = statistics.median(map(create, classifiers(ns, SINGLE_CREATES, "one")))
        clear(side, kafka, ns)
        return seconds, single

    with plain_and_isolated(maas, kafka, ns) as sides:
        rounds = [[one_round(side) for side in sides] for _ in range(ROUNDS)]
    (plain, plain_single), (isolated, isolated_single) = (zip(*side) for side in zip(*rounds))
    yield f"{total:,} tenant topics with isolation", beside_plain(plain, isolated)
    yield "one more topic in that namespace", beside_plain(plain_single, isolated_single)


def isolated_lookups(maas: Maas, kafka: Kafka, ns: str) -> Results:
    # The two namespaces are of one length, as their replies then are.
    with plain_and_isolated(maas, kafka, f"{ns}-b") as (plain, isolated):
        (_, without), (_, within) = with_topics(plain, f"{ns}-a"), with_topics(isolated, f"{ns}-b")
        yield from compare({"without isolation": without, "with isolation": within})
