"""The statements of Doris's manual on resource groups, and what becomes of replicas when tags change."""

import collections
import json
import re

import pymysql
import pytest

from groups import create_table, fill, holds_exactly, revive, segment_files
from harness.clients import refusal
from harness.cluster import Cluster, wait_for

TAGS = ["group_a", "group_a", "group_b", "group_b", "group_c", "group_c"]
COLUMNS = "(k1 int, k2 int) distributed by hash(k1) buckets 1"


def add_user(cluster, name, tags=None):
    cluster.sql(f"CREATE USER {name} IDENTIFIED BY '{cluster.password}'", f"GRANT ALL ON *.*.* TO {name}")
    if tags:
        cluster.sql(f"set property for '{name}' 'resource_tags.location' = '{tags}'")


def retag(cluster, node, tag):
    cluster.sql(f'alter system modify backend "{node.address}" set ("tag.location" = "{tag}")')


def backends(cluster):
    return {row["BackendId"]: row for row in cluster.sql("SHOW BACKENDS", named=True)}


def replicas(cluster, table):
    """Each replica's tablet, and its backend's port and tag."""
    known = backends(cluster)
    rows = [(row["TabletId"], known[row["BackendId"]]) for row in cluster.sql(f"SHOW TABLETS FROM {table}", named=True)]
    return [(tablet, int(row["HeartbeatPort"]), json.loads(row["Tag"])["location"]) for tablet, row in rows]


def tag_counts(cluster, table):
    return collections.Counter(tag for _, _, tag in replicas(cluster, table))


def ports_used(cluster, query, user):
    plans = (cluster.sql(f"EXPLAIN {query}", user=user) for _ in range(12))
    return {int(port) for plan in plans for port in re.findall(r"127\.0\.0\.1:(\d+)", str(plan))}


@pytest.fixture(scope="module")
def six():
    with Cluster(6) as cluster:
        for node, tag in zip(cluster.backends, TAGS, strict=True):
            retag(cluster, node, tag)
        for user, tags in ("user1", "group_a"), ("user2", "group_b"), ("user3", "group_a, group_b, group_c"):
            add_user(cluster, user, tags)
        add_user(cluster, "untagged")
        cluster.sql("CREATE DATABASE d")
        yield cluster


@pytest.mark.parametrize("program", ["mysql", "mariadb"])
def test_the_quick_start_through_a_real_client(start_cluster, program):
    cluster = start_cluster(3)
    be1, be2, be3 = cluster.backends
    add_user(cluster, "bi_user")
    add_user(cluster, "etl_user")

    def run(script, user="root"):
        result = cluster.cli(program, "--batch", "--skip-column-names", script=script, user=user)
        assert result.returncode == 0, result.stderr
        return [line.split("\t") for line in result.stdout.splitlines()]

    shown = run(f"""
        -- Tag two BEs into 'online', one into 'offline'
        ALTER SYSTEM MODIFY BACKEND "{be1.address}" SET ("tag.location" = "online");
        ALTER SYSTEM MODIFY BACKEND "{be2.address}" SET ("tag.location" = "online");
        ALTER SYSTEM MODIFY BACKEND "{be3.address}" SET ("tag.location" = "offline");
        CREATE DATABASE shop;
        USE shop;
        CREATE TABLE orders (id BIGINT, region STRING, amount DECIMAL(18,2))
        DISTRIBUTED BY HASH(id) BUCKETS 8
        PROPERTIES ("replication_allocation" = "tag.location.online:2, tag.location.offline:1");
        SET PROPERTY FOR 'bi_user'  'resource_tags.location' = 'online';
        SET PROPERTY FOR 'etl_user' 'resource_tags.location' = 'offline';
        SHOW BACKENDS;""")
    assert {(int(row[2]), row[9], row[19]) for row in shown} == {
        (be1.port, "true", '{"location" : "online"}'),
        (be2.port, "true", '{"location" : "online"}'),
        (be3.port, "true", '{"location" : "offline"}'),
    }
    assert tag_counts(cluster, "shop.orders") == {"online": 16, "offline": 8}
    run("INSERT INTO shop.orders VALUES (1, 'north', 1.25), (2, 'south', 2.50);", user="etl_user")
    query = "SELECT sum(amount) FROM shop.orders"
    assert ports_used(cluster, query, "bi_user") == {be1.port, be2.port}
    assert ports_used(cluster, query, "etl_user") == {be3.port}
    be3.kill()
    assert run(query, user="bi_user") == [["3.75"]]
    wait_for("refusal", lambda: "no queryable replicas" in cluster.cli(program, script=query, user="etl_user").stderr)


def test_one_replica_in_each_group_and_each_user_reads_their_own(six):
    allocation = "tag.location.group_a:1, tag.location.group_b:1, tag.location.group_c:1"
    six.sql(f'create table d.UserTable {COLUMNS} properties("replication_allocation"="{allocation}")',
            "INSERT INTO d.UserTable VALUES (1, 2)")
    assert tag_counts(six, "d.UserTable") == {"group_a": 1, "group_b": 1, "group_c": 1}
    wait_for("replicas", lambda: not six.sql('SHOW REPLICA STATUS FROM d.UserTable WHERE STATUS != "OK"'))
    port = {tag: port for _, port, tag in replicas(six, "d.UserTable")}
    query = "SELECT * FROM d.UserTable"
    assert ports_used(six, query, "user1") == {port["group_a"]}
    assert ports_used(six, query, "user2") == {port["group_b"]}
    six.sql(f"SET PASSWORD FOR admin = PASSWORD('{six.password}')")
    for user in "user3", "root", "admin":
        assert ports_used(six, query, user) == set(port.values())
        assert six.sql(query, user=user) == [(1, 2)]

    message = refusal(six, query, user="untagged")
    for part in "no queryable replicas", "d.UserTable", '"default"', "group_c", "which is not in user's resource tags":
        assert part in message


def test_tables_inherit_their_databases_allocation_when_they_are_made(six):
    six.sql('CREATE DATABASE db1 PROPERTIES ("replication_allocation" = "tag.location.group_c:1, '
            'tag.location.group_b:2")', "USE db1",
            f'CREATE TABLE table1 {COLUMNS} properties("replication_allocation"="tag.location.group_a:1, '
            'tag.location.group_b:2")', f"CREATE TABLE table2 {COLUMNS}", "CREATE TABLE table3 (k int)",
            'ALTER DATABASE db1 SET PROPERTIES ("replication_allocation" = "tag.location.group_a:2")',
            "CREATE TABLE table4 (k int)")
    assert tag_counts(six, "db1.table1") == {"group_a": 1, "group_b": 2}
    assert tag_counts(six, "db1.table2") == {"group_c": 1, "group_b": 2}
    shards = int(six.sql("SHOW PARTITIONS FROM db1.table3", named=True)[0]["Buckets"])
    assert tag_counts(six, "db1.table3") == {"group_c": shards, "group_b": 2 * shards}
    assert tag_counts(six, "db1.table4") == {"group_a": 2 * shards}
    assert "no queryable replicas" in refusal(six, "SELECT * FROM db1.table2", user="user1")
    six.sql("INSERT INTO db1.table2 VALUES (3, 4)", user="user1")  # tags do not restrict where writes land
    assert six.sql("SELECT * FROM db1.table2", user="user2") == [(3, 4)]


def test_changed_tags_count_from_the_next_statement(six):
    add_user(six, "mover", "group_b,group_a")
    create_table(six, "in_c", {"group_c": 1})
    assert six.sql("SHOW PROPERTY LIKE 'resource%'", user="mover") == [
        ("resource_tags", '{"location" : "group_a"}, {"location" : "group_b"}')]
    with six.connect("mover") as connection, connection.cursor() as cursor:
        with pytest.raises(pymysql.MySQLError, match="no queryable replicas"):
            cursor.execute("SELECT * FROM d.in_c")
        six.sql("SET PROPERTY FOR mover 'resource_tags.location' = 'group_c'")
        assert cursor.execute("SELECT * FROM d.in_c") == 0
    six.sql("SET PROPERTY FOR mover 'resource_tags.location' = ''")
    assert six.sql("SHOW PROPERTY FOR mover LIKE 'resource%'") == [("resource_tags", "")]


def test_colocated_tables_share_their_backends_and_move_together(six):
    for name in "left_side", "right_side":
        create_table(six, name, {"group_a": 1}, buckets=3, colocate_with="g")
        fill(six, name, 0, 100)
    six.sql("ALTER COLOCATE GROUP d.g SET ('replication_allocation' = 'tag.location.group_b:1')")
    wait_for("a stable group", lambda: six.sql("SHOW PROC '/colocation_group'", named=True)[0]["IsStable"] == "true")
    left, right = ([place for _, *place in replicas(six, f"d.{name}")] for name in ("left_side", "right_side"))
    assert left == right and tag_counts(six, "d.left_side") == {"group_b": 3}
    assert holds_exactly(six, "right_side", 100, user="user2")
    [group] = six.sql("SHOW PROC '/colocation_group'", named=True)
    buckets = six.sql(f"SHOW PROC '/colocation_group/{group['GroupId']}'", named=True)
    assert [list(row) for row in buckets] == [["BucketIndex", '{"location" : "group_b"}']] * 3
    six.sql("DROP TABLE d.left_side, d.right_side FORCE")
    assert not six.sql("SHOW PROC '/colocation_group'")


def test_bad_input_changes_nothing(six):
    be = six.backends[0].address
    table = f"CREATE TABLE d.bad {COLUMNS} PROPERTIES"
    cases = {
        f"{table} ('replication_allocation' = 'tag.location.group_a:3')": "Failed to find enough backend",
        f"{table} ('replication_allocation' = 'tag.location.Group_a:1')":
            'Failed to find enough host with tag({"location" : "Group_a"}) in all backends. need: 1',
        f"{table} ('replication_allocation' = 'group_a:1')": "Invalid replication allocation tag property",
        f"{table} ('replication_num' = '1')": 'tag({"location" : "default"})',
        f"{table} ('replication_num' = '0')": "Total replication num should between",
        f"{table} ('replication_alocation' = 'x')": "Unknown properties: [replication_alocation]",
        f"CREATE TABLE d.bad {COLUMNS}": "group_a: 2, group_b: 2, group_c: 2",
        "CREATE DATABASE bad PROPERTIES ('replication_allocation' = 'tag.location.none:1')": "Failed to find enough",
        "ALTER DATABASE d SET PROPERTIES ('replication_allocation' = 'x')": "Invalid replication allocation property",
        f"ALTER SYSTEM MODIFY BACKEND '{be}' SET ('tag.location' = 'a-b')": "Invalid tag value format",
        f"ALTER SYSTEM MODIFY BACKEND '{be}' SET ('tag.location' = 'z', 'colour' = 'red')":
            "unknown properties setting for key (colour)",
        f"ALTER SYSTEM MODIFY BACKEND '{be}', '127.0.0.1:1' SET ('tag.location' = 'z')":
            "backend does not exists[127.0.0.1:1]",
        "ALTER SYSTEM ADD BACKEND '127.0.0.1:1,127.0.0.1:1'": "Same backend already exists[127.0.0.1:1]",
        "ALTER SYSTEM ADD BACKEND '127.0.0.1:70000'": "Invalid host port",
        f"ALTER SYSTEM DROP BACKEND '{be}'": "use DROPP instead of DROP",
        "SET PROPERTY FOR user1 'query_timeout' = '5', 'resource_tags.location' = '1x'": "Invalid tag value format",
        "SET PROPERTY FOR user1 'resource_tags.location' = 'group_b', 'colour' = 'red'": "Unknown property key",
        "SET PROPERTY FOR user1 'max_user_connections' = '10001'": "between 1 and 10000",
        "SET PROPERTY FOR nobody 'resource_tags.location' = 'group_b'": "Unknown user",
    }
    views = ["SELECT BackendId, Tag FROM backends()", "SHOW DATABASES", "SHOW CREATE DATABASE d", "SHOW TABLES FROM d",
             "SHOW ALL PROPERTIES"]
    before = [six.sql(view) for view in views]
    for statement, message in cases.items():
        assert message in refusal(six, statement), statement
    assert [six.sql(view) for view in views] == before


def test_replicas_follow_a_retag_and_a_changed_allocation(start_cluster):
    cluster = start_cluster(2, "--tag", "a")
    first, second = cluster.backends
    add_user(cluster, "reader", "a")
    create_table(cluster, "t", {"a": 1})
    fill(cluster, "t", 0, 1000)

    def is_only_on(node):
        assert holds_exactly(cluster, "t", 1000)
        return {port for _, port, _ in replicas(cluster, "d.t")} == {node.port}

    retag(cluster, first, "b")
    assert holds_exactly(cluster, "t", 1000, user="reader")
    wait_for("the move", lambda: is_only_on(second) and not segment_files(first))
    cluster.sql("ALTER TABLE d.t SET ('replication_allocation' = 'tag.location.b:1')")
    wait_for("the move back", lambda: is_only_on(first) and not segment_files(second))
    assert "no queryable replicas" in refusal(cluster, "SELECT * FROM d.t", user="reader")

    for node in cluster.nodes():
        node.kill()
    revive(cluster)
    assert tag_counts(cluster, "d.t") == {"b": 4}, "--tag counts on the first registration only"
    assert holds_exactly(cluster, "t", 1000)


def test_backends_are_declared_disabled_dropped_and_added_again(start_cluster):
    cluster = start_cluster(2)
    first, second = cluster.backends
    create_table(cluster, "t", {"default": 2})
    fill(cluster, "t", 0, 100)
    cluster.sql(f"ALTER SYSTEM ADD BACKEND '{first.address}' PROPERTIES ('disable_query' = 'true')")
    assert "Same backend already exists" in refusal(cluster, f"ALTER SYSTEM ADD BACKEND '{first.address}'")
    assert ports_used(cluster, "SELECT * FROM d.t", "root") == {second.port}
    [(first_id,)] = cluster.sql(f"SELECT BackendId FROM backends() WHERE HeartbeatPort = {first.port}")
    assert json.loads(backends(cluster)[first_id]["Status"])["isQueryDisabled"]

    cluster.sql(f"ALTER SYSTEM DROPP BACKEND '{first_id}'")
    first.kill()
    first.start()
    wait_for("a refusal", lambda: "was dropped" in first.log())
    assert len(backends(cluster)) == 1 and holds_exactly(cluster, "t", 100)

    first.kill()
    cluster.sql(f"ALTER SYSTEM ADD BACKEND '{first.address}'")
    assert sorted((row["Alive"], row["NodeRole"]) for row in backends(cluster).values()) == [
        ("false", ""), ("true", "mix")]
    revive(cluster)
    wait_for("repair", lambda: len(cluster.sql('SHOW REPLICA STATUS FROM d.t WHERE STATUS = "OK"')) == 8)
    cluster.sql(f"ALTER SYSTEM DROPP BACKEND '{second.address}'")
    assert holds_exactly(cluster, "t", 100)
    cluster.sql(f"ALTER SYSTEM DROPP BACKEND '{first.address}'")
    assert "no queryable replicas" in refusal(cluster, "SELECT * FROM d.t")
