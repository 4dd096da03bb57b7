"""Three frontends on three members of etcd, which fail under load."""

import copy

import pymysql
import pytest

from fuzz import failover
from fuzz.history import Outcome, Read, Write
from harness.cluster import wait_for
from harness.ensemble import Ensemble
from harness.outage import kill_leader_under_load, repeating
from harness.stream_load import stream_load


@pytest.fixture(scope="module")
def running():
    with Ensemble(1, members=3) as cluster:
        cluster.sql("CREATE DATABASE d")
        yield cluster


def test_killing_the_leader_interrupts_no_read_and_writes_resume(running):
    outage = kill_leader_under_load(running, "d.killed")
    for frontend in running.frontends:
        assert frontend.sql("SELECT COUNT(*) FROM d.killed")[0][0] >= outage.commits


def test_without_a_quorum_writes_fail_clearly_and_then_resume_by_themselves(running):
    running.sql("CREATE TABLE d.kept (k INT)", "INSERT INTO d.kept VALUES (1)")
    leader, (_, killed, frozen) = running.leader(), running.etcd.members

    def read(cursor):
        cursor.execute("SELECT COUNT(*) FROM d.kept WHERE k = 1")
        assert cursor.fetchone() == (1,)

    with repeating(running.frontends, read):
        killed.kill()
        with frozen.frozen():
            with pytest.raises(pymysql.MySQLError, match="etcd has no quorum"):
                leader.sql("INSERT INTO d.kept VALUES (2)")  # in doubt, if etcd was not yet missed
            for frontend in running.frontends:
                with pytest.raises(pymysql.MySQLError, match="etcd has no quorum") as refusal:
                    frontend.connect(read_timeout=4).cursor().execute("INSERT INTO d.kept VALUES (3)")
                assert refusal.value.args[0] == 1290
                assert "etcd has no quorum" in stream_load(frontend.view(), "d.kept", "3")["Message"]
        for frontend in running.frontends:
            wait_for("write", lambda frontend=frontend: frontend.sql("INSERT INTO d.kept VALUES (4)") == [])
    killed.start()
    assert running.sql("SELECT DISTINCT k FROM d.kept WHERE k <> 2 ORDER BY k") == [(1,), (4,)]


def test_followers_move_their_watches_off_a_frozen_member(running):
    """It comes last, since it may cost the leader its term."""
    for number, member in enumerate(running.etcd.members):
        with member.frozen():
            wait_for("write", lambda name=f"frozen{number}": running.sql(f"CREATE DATABASE IF NOT EXISTS {name}") == [])
            for frontend in running.frontends:
                assert (f"frozen{number}",) in frontend.sql("SHOW DATABASES")


@pytest.fixture(scope="module")
def history():
    return failover.run(seed=1, faults=3)


def test_a_history_of_faults_has_no_violation(history):
    assert history.counts
    assert len(history.reads) > 20
    assert any(write.load for write in history.writes.values())


def acknowledged(history, target="events"):
    return next(write for write in history.writes.values()
                if write.outcome is Outcome.COMMITTED and write.target == target)


def lose(history):
    del history.final["events"][acknowledged(history).id]


def double(history):
    history.final["events"][acknowledged(history).id] = 4


def tear(history):
    history.final["events"][acknowledged(history).id] = 1


def read_too_little(history):
    write = acknowledged(history)
    history.reads.append(Read("events", range(write.id, write.id + 1), write.completed + 1, write.completed + 2, {}))


def read_an_old_value(history):
    old, new = len(history.writes), len(history.writes) + 1
    history.writes |= {old: Write(old, "9", 1, 2, Outcome.COMMITTED), new: Write(new, "9", 3, 4, Outcome.COMMITTED)}
    history.reads.append(Read("9", range(0), 5, 6, {old: 1}))


def commit_a_refusal(history):
    acknowledged(history).outcome = Outcome.FAILED


def count_twice(history):
    history.counts.append(history.counts[0])


def overlap_terms(history):
    history.terms.append(2**40)
    acknowledged(history).load = 2**40


def diverge(history):
    history.catalogs["fe1"]["labels"] = "another"


@pytest.mark.parametrize(("plant", "verdict"), [
    (lose, "lost"), (double, "doubled"), (tear, "partial"), (read_too_little, "stale read"),
    (read_an_old_value, "stale read"), (commit_a_refusal, "refused, yet committed"), (count_twice, "lost update"),
    (overlap_terms, "two writers"), (diverge, "diverged")])
def test_the_checker_finds_what_is_planted(history, plant, verdict):
    forged = copy.deepcopy(history)
    plant(forged)
    violations = forged.violations()
    assert violations
    assert all(violation.startswith(verdict) for violation in violations), violations
