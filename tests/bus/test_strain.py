"""What must hold when tables grow under old plans, a database is restored, or a replica freezes."""

import time
from concurrent.futures import ThreadPoolExecutor

from harness import eventually
from harness.faults import stopped

STORED = 5000


def test_plans_made_on_empty_tables_read_only_what_they_need(new_bus, postgres):
    bus = new_bus(DB_POOL_SIZE="1")
    api, reader = bus.client, "c/subscriptions/s"
    api.put(reader)
    with postgres.connect(bus.database) as database:
        for table in "messages", "readings":
            database.execute(f"alter table maas_bus.{table} set (autovacuum_enabled = false)")
            database.execute(f"vacuum analyze maas_bus.{table}")

    def one_of_each(number):
        api.post("c/messages", message="one", message_origination_reference=f"own-{number}")
        [found] = api.get(f"{reader}/messages", max_messages=1)
        assert api.get(f"c/messages/{found['id']}") == found
        api.put(f"{reader}/messages/{found['id']}/complete")

    for number in range(10):
        one_of_each(number)
    for _ in range(STORED // 1000):
        api.publish("c", *["filler"] * 1000)
    assert len(api.receive(reader, max_messages=STORED)) == STORED
    for number in range(10, 60):
        one_of_each(number)
    bus.stop()

    with postgres.connect(bus.database) as database:
        # A session reports its counts as it ends.
        others = "select count(*) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
        eventually(lambda: database.execute(others).fetchone() == (0,))
        [read] = database.execute("select sum(idx_tup_read) from pg_stat_user_indexes").fetchone()
    # One scan of either table for each of the fifty would read 50 times what is stored.
    assert STORED < read < 10 * STORED


def test_publish_stays_in_its_channel_when_ids_repeat_after_a_restore(new_bus, postgres):
    bus = new_bus()
    bus.client.publish("old", "before")
    with postgres.connect(bus.database) as database:
        database.execute("truncate maas_bus.channels, maas_bus.messages restart identity cascade")
    bus.client.put("other")

    bus.client.publish("old", "after")

    assert (bus.client.stored("old"), bus.client.stored("other")) == (["after"], [])


def test_position_beyond_the_last_id_passes_no_later_message(api, channel, new_reader):
    made, moved = new_reader(last_message_id=2**60), new_reader()
    api.put(f"{moved}/reset", last_message_id=2**60)

    api.publish(channel, "later")

    assert api.receive(made) == api.receive(moved) == ["later"]


def test_size_of_a_reply_counts_escapes(api, channel, reader):
    for _ in range(3):
        api.publish(channel, "\x01" * 800_000)

    assert len(api.receive(reader)) == 1


def test_every_waiter_on_one_subscription_gets_its_turn(api, open_bus, channel, reader):
    with ThreadPoolExecutor(20) as pool:
        waits = [pool.submit(api.receive, reader, wait=50, max_messages=1) for _ in range(20)]
        eventually(lambda: open_bus.metric("waiting_receives") == 20)

        api.publish(channel, *map(str, range(20)))

        assert sorted(int(text) for wait in waits for text in wait.result()) == list(range(20))


def test_replica_that_freezes_in_a_large_reply_loses_its_locks(new_bus, postgres):
    frozen = new_bus()
    other, reader = new_bus(database=frozen.database).client, "c/subscriptions/s"
    other.put(reader)
    other.publish("c", *["x" * 1_000_000] * 5)
    waiting = "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"

    with ThreadPoolExecutor(1) as pool, postgres.connect(frozen.database) as holder:
        holder.execute("begin; select from maas_bus.cursors for update")
        pool.submit(frozen.client.call, "GET", f"{reader}/messages")
        with postgres.connect(frozen.database) as watcher:
            eventually(lambda: watcher.execute(waiting).fetchone() == (1,))
        with stopped(frozen.child.pid):
            holder.execute("commit")
            time.sleep(0.5)

            assert other.call("PUT", f"{reader}/reset").status_code == 200


def test_unknown_part_of_the_database_url_stays_out_of_the_log(new_bus):
    first = new_bus()

    bus = new_bus(database=first.database, DATABASE_URL=f"{first.settings['DATABASE_URL']}?sslpassword=hunter2hunter2")

    assert "listening" in bus.log.read_text()
    assert "hunter2" not in bus.log.read_text()
