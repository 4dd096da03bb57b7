"""Frontends that come back after a partition or a crash, or from nothing, and what may go wrong on the way."""

import contextlib
import itertools
import sqlite3
import time

from harness.clients import refused
from harness.cluster import wait_for
from test_etcd import databases, log_keys


def test_reads_resume_as_soon_as_a_partition_has_healed(start_ensemble):
    cluster = start_ensemble(0, frontends=2, partitionable=True)
    leader, [follower] = cluster.leader(), cluster.followers()
    with cluster.cut_off(follower, colleagues=False):
        time.sleep(1.3)  # so that its watch is given up, and the answer to its next request is lost
        leader.sql("CREATE DATABASE d")
    assert databases(follower) == {"d"}


def test_a_copy_that_is_damaged_or_breaks_off_is_taken_from_another(start_ensemble):
    cluster = start_ensemble(0, frontends=2)
    leader, [donor] = cluster.leader(), cluster.followers()
    text = "x" * 900_000
    leader.sql("CREATE DATABASE d", *(f"CREATE VIEW d.v{i} AS SELECT length('{text}') AS n" for i in range(8)))
    assert donor.sql("SELECT n FROM d.v3") == [(len(text),)]
    with contextlib.closing(sqlite3.connect(donor.folder / "catalog.db")) as catalog, catalog:
        catalog.execute("UPDATE databases SET record = x'ff'")

    second = cluster.add_frontend()
    assert second.sql("SELECT n FROM d.v3") == [(len(text),)]

    def copies():
        return [node.log().count("sending a copy") for node in cluster.frontends[:3]]

    before = copies()
    third = cluster.add_frontend(wait=False)
    while copies() == before:  # without a pause, to catch it under way
        assert third.is_running()
    with third.frozen():  # so the sender gets no credit for the rest
        [sender] = [node for node, old, new in zip(cluster.frontends, before, copies(), strict=False) if new > old]
        sender.kill()
    third.wait_until_ready()
    assert third.sql("SELECT n FROM d.v3") == [(len(text),)]
    assert not list(third.folder.glob("*.partial*"))


def test_all_are_killed_and_those_behind_the_trimmed_log_start_first(start_ensemble):
    cluster = start_ensemble(frontend_options=("--etcd-log-versions", 5))
    leader, behind, [member] = cluster.leader(), cluster.followers(), cluster.etcd.members
    leader.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT)")
    for node in behind:
        node.kill()
    leader.sql("INSERT INTO d.t VALUES (0)", f"CREATE USER newer IDENTIFIED BY '{cluster.password}'")
    missed, rows = set(log_keys(cluster)), itertools.count(1)

    def is_trimmed():
        leader.sql(f"INSERT INTO d.t VALUES ({next(rows)})")
        return not missed & set(log_keys(cluster))

    wait_for("trim", is_trimmed)
    for node in leader, member:
        node.kill()
    for node in *behind, member:
        node.start()
    wait_for("complaints", lambda: all("its own catalog is behind" in node.log() for node in behind))
    assert not any(node.leads() for node in behind)
    with refused("cannot be sure"):
        behind[0].connect("newer")

    leader.start()
    cluster.wait_until_ready()
    for count, node in enumerate(cluster.frontends, next(rows) + 1):
        assert node.sql("INSERT INTO d.t VALUES (-1)", "SELECT COUNT(*) FROM d.t") == [(count,)]


def test_one_that_cannot_take_up_the_leaders_duties_lets_another_lead(start_ensemble):
    cluster = start_ensemble(0, frontends=2)
    leader, [unfit] = cluster.leader(), cluster.followers()
    (unfit.folder / "catalog.witness").mkdir()
    leader.stop()
    wait_for("complaint", lambda: "cannot take up the leader's duties" in unfit.log())
    leader.start()
    wait_for("write", lambda: unfit.sql("CREATE DATABASE IF NOT EXISTS d") == [])
