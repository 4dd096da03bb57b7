"""The statements of workload groups and policies, and how a statement's group is chosen."""

import pytest

from groups import online_and_offline
from harness.clients import refused
from harness.stream_load import stream_load

COLUMNS = ["Id", "Name", "cpu_share", "memory_limit", "enable_memory_overcommit", "max_concurrency", "max_queue_size",
           "queue_timeout", "cpu_hard_limit", "scan_thread_num", "max_remote_scan_thread_num",
           "min_remote_scan_thread_num", "memory_low_watermark", "memory_high_watermark", "tag",
           "read_bytes_per_second", "remote_read_bytes_per_second", "running_query_num", "waiting_query_num"]
SCAN = "SELECT count(*) FROM d.t WHERE v > 0"


@pytest.fixture(scope="module")
def running():
    with online_and_offline() as cluster:
        yield cluster


@pytest.fixture
def cluster(running):
    yield running
    running.sql("SET PROPERTY FOR online 'default_workload_group' = 'normal'")
    for (name,) in running.sql("SELECT NAME FROM information_schema.workload_policy"):
        running.sql(f"DROP WORKLOAD POLICY {name}")
    for name in {name for _, name, *_ in running.sql("SHOW WORKLOAD GROUPS")} - {"normal"}:
        running.sql(*(f"DROP WORKLOAD GROUP IF EXISTS {name} FOR {tag}" for tag in ("default", "online", "offline")))
    running.check()


def create(cluster, name, **properties):
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
    cluster.sql(f"CREATE WORKLOAD GROUP {name} PROPERTIES ({listed})")


def shown(cluster, name):
    [row] = cluster.sql(f"SHOW WORKLOAD GROUPS LIKE '{name}'", named=True)
    return row


def chosen(cluster, *statements, user="online"):
    return cluster.sql(*statements, user=user)[-1][0]


def test_defaults_and_columns(cluster):
    create(cluster, "g", max_queue_size=0)
    assert list(shown(cluster, "g")) == COLUMNS
    values = ",".join(shown(cluster, "g").values())
    assert values.endswith(",g,-1,-1,true,2147483647,0,0,-1,-1,-1,-1,50%,80%,,-1,-1,0,0")
    assert (shown(cluster, "normal")["cpu_share"], shown(cluster, "normal")["memory_limit"]) == ("1024", "30%")
    [row] = cluster.sql("SELECT * FROM information_schema.workload_groups WHERE NAME = 'g'", named=True)
    assert list(row) == [column.upper() for column in COLUMNS[:-2]]
    assert (row["ID"], row["MAX_CONCURRENCY"]) == (int(shown(cluster, "g")["Id"]), 2147483647)


def test_alter_merges_and_newer_names_replace_older(cluster):
    create(cluster, "g", cpu_share=10, memory_limit="12.5%", cpu_hard_limit=20, spill_threshold_low_watermark="60%")
    cluster.sql("ALTER WORKLOAD GROUP g PROPERTIES ('queue_timeout' = '5', 'max_cpu_percent' = '40%')")
    expected = {"cpu_share": "10", "memory_limit": "12.5%", "cpu_hard_limit": "40%", "queue_timeout": "5",
                "memory_low_watermark": "60%"}
    assert expected.items() <= shown(cluster, "g").items()
    cluster.sql("ALTER WORKLOAD GROUP g PROPERTIES ('cpu_hard_limit' = '-1', 'max_memory_percent' = '90')")
    expected = {"cpu_hard_limit": "-1", "memory_limit": "90%", "enable_memory_overcommit": "false"}
    assert expected.items() <= shown(cluster, "g").items()


@pytest.mark.parametrize(("properties", "words"), [
    ({}, "can't be empty"),
    ({"colour": "red"}, "Property colour is not supported"),
    ({"max_concurrency": -1}, "max_concurrency must be"),
    ({"max_queue_size": "1.5"}, "max_queue_size must be"),
    ({"queue_timeout": "soon"}, "queue_timeout must be"),
    ({"cpu_share": 0}, "cpu_share must be"),
    ({"cpu_share": 10001}, "cpu_share must be"),
    ({"cpu_hard_limit": "101%"}, "cpu_hard_limit must be"),
    ({"memory_limit": "0%"}, "memory_limit must be"),
    ({"memory_limit": "nan"}, "memory_limit must be"),
    ({"memory_limit": "71%"}, r"cannot be greater than 100.0%"),
    ({"enable_memory_overcommit": "perhaps"}, "true or false"),
    ({"memory_low_watermark": "90%"}, "cannot be greater than memory_high_watermark"),
    ({"scan_thread_num": 0}, "scan_thread_num must be"),
    ({"read_bytes_per_second": -2}, "read_bytes_per_second must be"),
    ({"min_cpu_percent": 50, "max_cpu_percent": 40}, "cannot be greater than max_cpu_percent"),
    ({"min_memory_percent": 50, "max_memory_percent": 40}, "cannot be greater than max_memory_percent"),
])
def test_bad_properties_make_no_group(cluster, properties, words):
    with refused(words):
        create(cluster, "g", **properties)
    assert cluster.sql("SHOW WORKLOAD GROUPS LIKE 'g'") == []


@pytest.mark.parametrize("key", ["memory_limit", "cpu_hard_limit", "min_cpu_percent", "min_memory_percent"])
def test_sums_are_by_tag(cluster, key):
    create(cluster, "a", **{key: "60%"})
    create(cluster, "a FOR online", **{key: "60%"})
    create(cluster, "b", **{key: "60%"}, tag="x,y")
    for name, more in [("c", {}), ("c FOR online", {}), ("c", {"tag": "y"})]:
        with refused("cannot be greater than 100.0%"):
            create(cluster, name, **{key: "41%"}, **more)


def test_what_only_tunes_doris_gives_a_warning(cluster):
    for statement in ("CREATE WORKLOAD GROUP g PROPERTIES ('scan_thread_num' = '4')",
                      "ADMIN SET FRONTEND CONFIG ('enable_cpu_hard_limit' = 'true')"):
        [(_, _, message)] = cluster.sql(statement, "SHOW WARNINGS")
        assert "no effect" in message


def test_names_that_are_taken_missing_or_in_use(cluster):
    create(cluster, "g", cpu_share=1)
    cluster.sql("CREATE WORKLOAD GROUP IF NOT EXISTS g PROPERTIES ('cpu_share' = '2')",
                "DROP WORKLOAD GROUP IF EXISTS h", "SET PROPERTY FOR online 'default_workload_group' = 'g'")
    assert shown(cluster, "g")["cpu_share"] == "1"
    for statement, words in [
        ("CREATE WORKLOAD GROUP g PROPERTIES ('cpu_share' = '2')", "workload group g already exist"),
        ("ALTER WORKLOAD GROUP h PROPERTIES ('cpu_share' = '2')", "Workload group h does not exist"),
        ("DROP WORKLOAD GROUP h", "Workload group h does not exist"),
        ("SET PROPERTY FOR online 'default_workload_group' = 'h'", "Workload group h does not exist"),
        (SCAN.replace("SELECT", "SELECT /*+ SET_VAR(workload_group = h) */"), "Workload group h does not exist"),
        ("DROP WORKLOAD GROUP g", "is set for user online"),
        ("DROP WORKLOAD GROUP normal", "Dropping default workload group normal is not allowed"),
    ]:
        with refused(words):
            cluster.sql(statement)


def test_only_administrators_manage_them(cluster):
    for statement in ("CREATE WORKLOAD GROUP g PROPERTIES ('cpu_share' = '2')", "DROP WORKLOAD GROUP g",
                      "ALTER WORKLOAD GROUP normal PROPERTIES ('cpu_share' = '2')", "DROP WORKLOAD POLICY p",
                      "GRANT USAGE_PRIV ON WORKLOAD GROUP 'g' TO online", "SET bypass_workload_group = true"):
        with refused("1227"):
            cluster.sql(statement, user="online")


def test_use_takes_a_grant(cluster):
    create(cluster, "private", cpu_share=1)

    def is_usable():
        names = [row[1] for row in cluster.sql("SHOW WORKLOAD GROUPS", user="online")]
        if names == ["normal"]:
            with refused("1227.*to use workload group 'private'"):
                cluster.sql("SET workload_group = 'private'", "SELECT 1", SCAN, user="online")
            return False
        return cluster.sql("SET workload_group = 'private'", SCAN, user="online") == [(9,)]

    assert not is_usable()
    cluster.sql("GRANT USAGE_PRIV ON WORKLOAD GROUP 'private' TO online")
    assert is_usable()
    assert cluster.sql("SHOW GRANTS", user="online", named=True)[0]["WorkloadGroupPrivs"] == "private: Usage_priv"
    listed = "SELECT * FROM information_schema.workload_group_privileges WHERE WORKLOAD_GROUP_NAME = 'private'"
    assert cluster.sql(listed) == [("'online'@'%'", "private", "Usage_priv", "NO")]
    assert cluster.sql(listed, user="offline") == []
    cluster.sql("REVOKE USAGE_PRIV ON WORKLOAD GROUP 'private' FROM online")
    assert not is_usable()
    cluster.sql("CREATE ROLE anywhere", "GRANT USAGE_PRIV ON WORKLOAD GROUP '%' TO ROLE anywhere",
                "GRANT anywhere TO online")
    assert is_usable()
    cluster.sql("DROP ROLE anywhere")
    assert not is_usable()


def test_a_hint_beats_the_variable_and_that_the_property(cluster):
    for name in "abc":
        create(cluster, name, cpu_share=1)
        cluster.sql(f"GRANT USAGE_PRIV ON WORKLOAD GROUP {name} TO online")
    explain = f"EXPLAIN {SCAN}"
    assert chosen(cluster, explain).startswith("WORKLOAD GROUP normal:")
    cluster.sql("SET PROPERTY 'default_workload_group' = 'a'", user="online")
    assert chosen(cluster, explain) == "WORKLOAD GROUP a: the user's default_workload_group"
    assert chosen(cluster, "SET workload_group = b", explain) == "WORKLOAD GROUP b: named by workload_group"
    hinted = explain.replace("SELECT", "SELECT /*+ SET_VAR(query_timeout = 9, workload_group = 'c') */")
    assert chosen(cluster, "SET workload_group = b", hinted).startswith("WORKLOAD GROUP c:")
    assert chosen(cluster, f"{explain} AND '/*+ SET_VAR(workload_group = c) */' <> ''").startswith("WORKLOAD GROUP a:")
    assert "does not exist" in stream_load(cluster, "d.t", "", {"workload_group": "h"})["Message"]


def test_a_resource_group_may_have_its_own(cluster):
    create(cluster, "own", max_concurrency=0)
    create(cluster, "own FOR online", max_concurrency=1)
    create(cluster, "tagged", tag="online")
    cluster.sql(*(f"GRANT USAGE_PRIV ON WORKLOAD GROUP {name} TO online, offline" for name in ("own", "tagged")),
                "ALTER WORKLOAD GROUP normal FOR offline PROPERTIES ('max_concurrency' = '0')")
    for name, words in [("own", "queue is full"), ("normal", "queue is full"), ("tagged", "does not exist in")]:
        assert cluster.sql(f"SET workload_group = {name}", SCAN, user="online") == [(9,)]
        with refused(words):
            cluster.sql(f"SET workload_group = {name}", SCAN, user="offline")
    cluster.sql("ALTER WORKLOAD GROUP normal FOR offline PROPERTIES ('max_concurrency' = '100')")


def test_query_tags_come_from_a_connection_attribute(cluster):
    connection = cluster.connect(defer_connect=True)
    connection._connect_attrs["query_tags"] = "small,urgent"
    connection.connect()
    with connection, connection.cursor() as cursor:
        cursor.execute("SELECT @@query_tags")
        assert cursor.fetchall() == (("small,urgent",),)


def test_the_highest_policy_that_matches_cancels(cluster):
    create(cluster, "g", cpu_share=1)
    for name, conditions, properties in [
        ("low", "query_time > 100", "'workload_group' = 'g'"),
        ("high", "query_time > 100, be_scan_rows >= 1", "'workload_group' = 'g', 'priority' = '9'"),
        ("unmet", "query_time > 100, be_scan_bytes > 1000000000", "'priority' = '50'"),
        ("roomy", "query_be_memory_bytes > '10000000000'", "'priority' = '60'"),
        ("disabled", "query_time > 100", "'priority' = '70', 'enabled' = 'false'"),
    ]:
        cluster.sql(f"CREATE WORKLOAD POLICY {name} CONDITIONS ({conditions}) ACTIONS (cancel_query) "
                    f"PROPERTIES ({properties})")
    slow = "SELECT sleep({} + k) FROM d.t WHERE k + 1 = 1"
    with refused("cancelled by workload policy high"):
        cluster.sql("SET workload_group = g", slow.format(60))
    assert len(cluster.sql(slow.format(1))) == 1
    cluster.sql("ALTER WORKLOAD POLICY high PROPERTIES ('enabled' = 'false')")
    with refused("cancelled by workload policy low"):
        cluster.sql("SET workload_group = g", slow.format(60))
    [row] = cluster.sql("SELECT * FROM information_schema.workload_policy WHERE NAME = 'high'")
    assert row[1:] == ("high", "query_time > 100;be_scan_rows >= 1", "cancel_query", 9, 0, 1, "g")
    assert cluster.sql("SELECT * FROM information_schema.workload_policy", user="online") == []
    with refused("related policy"):
        cluster.sql("DROP WORKLOAD GROUP g")


@pytest.mark.parametrize(("rest", "words"), [
    ("CONDITIONS (colour > 1) ACTIONS (cancel_query)", "invalid metric name"),
    ("CONDITIONS (query_time > -1) ACTIONS (cancel_query)", "whole number"),
    ("CONDITIONS (query_time > 1) ACTIONS (dance)", "not supported"),
    ("CONDITIONS (query_time > 1) ACTIONS (cancel_query) PROPERTIES ('priority' = '101')", "from 0 to 100"),
    ("CONDITIONS (query_time > 1) ACTIONS (cancel_query) PROPERTIES ('workload_group' = 'h')", "does not exist"),
])
def test_bad_policies(cluster, rest, words):
    with refused(words):
        cluster.sql(f"CREATE WORKLOAD POLICY p {rest}")


def test_they_outlast_a_restart(cluster):
    create(cluster, "kept FOR online", max_concurrency=0)
    cluster.sql("GRANT USAGE_PRIV ON WORKLOAD GROUP kept TO online",
                "SET PROPERTY FOR online 'default_workload_group' = 'kept'",
                "CREATE WORKLOAD POLICY p CONDITIONS (query_time > 5) ACTIONS (cancel_query)")
    cluster.frontend.stop()
    cluster.frontend.start()
    cluster.wait_until_ready()
    assert cluster.sql("SELECT NAME FROM information_schema.workload_policy") == [("p",)]
    with refused("queue is full: workload group 'kept'"):
        cluster.sql(SCAN, user="online")
