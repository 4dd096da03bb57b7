"""Key lookups take a short path from their second time on. It must answer as the ordinary path does."""

import random
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

ROWS = 20000
MD5_OF_8 = "c9f0f895fb98ab9159f51fd0297e236d"
NUMBERS = f"FROM numbers('number' = '{ROWS}')"
PAYLOAD = "number n, if(number % 5 = 0, NULL, md5(number)) text, number % 3 / 4e0 part"
KEYS = {
    "dense": ("INT", "number", str),
    "sparse": ("BIGINT", "number * number", lambda n: str(n * n)),
    "repeated": ("INT", "number DIV 7", str),
    "common": ("INT", "number % 3", lambda n: str(n % 4)),
    "nullable": ("INT", "nullif(number % 1000, 5)", lambda n: f"'{n % 1000}'"),
    "wide": ("LARGEINT", f"number * {10**30}", lambda n: str(n * 10**30)),
    "text": ("VARCHAR(40)", "concat('key''', number)", lambda n: f"'key''{n}'"),
    "dictionary": ("VARCHAR(40)", "concat('key ', number % 900)", lambda n: f"'key {n % 1000}'"),
    "date": ("DATE", "date_add('2020-01-01', INTERVAL number % 400 DAY)", lambda n: f"'2020-03-{n % 28 + 1:02}'"),
}


@pytest.fixture
def run(cluster, database):
    with cluster.connect(database=database) as connection, connection.cursor() as cursor:
        def rows(sql):
            cursor.execute(sql)
            return sorted(cursor.fetchall(), key=repr)

        yield rows


def create(run, kind="INT", key="number", keys="DUPLICATE KEY(k)"):
    run(f"CREATE TABLE t (k {kind}, n INT, text VARCHAR(40), part DOUBLE) {keys} DISTRIBUTED BY HASH(k) BUCKETS 2")
    run(f"INSERT INTO t SELECT {key}, {PAYLOAD} {NUMBERS}")


@pytest.mark.parametrize("name", KEYS)
def test_a_lookup_answers_as_a_scan(run, name):
    kind, key, literal = KEYS[name]
    create(run, kind, key)
    run("INSERT INTO t SELECT * FROM t WHERE n % 2 = 0")
    for number in [0, 1, 5, 8, ROWS - 1, ROWS, *random.Random(1).sample(range(ROWS), 6)]:
        for rest in ("", f" AND n = {number}", f" AND text = '{MD5_OF_8}'"):
            lookup = f"SELECT * FROM t WHERE k = {literal(number)}{rest}"
            assert run(lookup) == run(f"{lookup} ORDER BY n")


def test_values_of_another_kind_are_compared_as_ever(run):
    create(run)
    for value, found in [("7", 1), ("'7'", 1), ("' 7 '", 1), ("'7.0'", 1), ("'7.5'", 0), ("'x'", 0), ("''", 0),
                         (2**32 + 7, 0), (2**64 + 7, 0), (10**50, 0), ("'7' '0'", 1), ("7", 1)]:
        assert len(run(f"SELECT n FROM t WHERE k = {value}")) == found, value


def test_limits_apply(run):
    create(run, key="number DIV 10")
    assert [len(run(f"SELECT n FROM t WHERE k = 3 LIMIT {limit}")) for limit in (4, 1, 0, 50)] == [4, 1, 0, 10]
    assert len(run("SELECT n FROM t WHERE k = 3")) == 10
    run("SET sql_select_limit = 2")
    assert len(run("SELECT n FROM t WHERE k = 3")) == 2


def test_names_mean_what_they_did(run):
    create(run, key="number + 100")
    run("CREATE VIEW v AS SELECT n AS k, k AS n FROM t")
    for number in (200, 300, 400):
        assert run(f"SELECT n AS k, k AS n FROM t WHERE k = {number}") == [(number - 100, number)]
        assert run(f"SELECT k FROM v WHERE n = {number}") == [(number - 100,)]
        assert run(f"SELECT k, {number} FROM t WHERE k = 100") == [(100, number)]


def test_changes_are_seen_at_once(run):
    create(run)
    lookup = "SELECT * FROM t WHERE k = 5"
    assert run(lookup) == run(lookup) == [(5, 5, None, 0.5)]
    run("INSERT INTO t VALUES (5, 6, 'new', 0)")
    assert len(run(lookup)) == len(run(lookup)) == 2
    run("DROP TABLE t")
    run("CREATE TABLE t AS SELECT 5 k, 'other' v")
    assert run(lookup) == run(lookup) == [(5, "other")]


def test_replaced_rows_are_not_found(run):
    create(run, keys="UNIQUE KEY(k)")
    for version in range(3):
        run(f"INSERT INTO t VALUES (5, {version}, NULL, 0), (9000, {version}, NULL, 0)")
        assert [run(f"SELECT n FROM t WHERE k = {key}") for key in (4, 5, 9000)] == [[(4,)], [(version,)], [(version,)]]


def test_rights_and_tags_apply_to_each_lookup(cluster, database, run):
    create(run)
    user, lookup = f"reader_{database}", f"SELECT n FROM {database}.t WHERE k = 5"
    run(f"CREATE USER {user} IDENTIFIED BY '{cluster.password}'")
    assert run(lookup) == run(lookup) == [(5,)]
    with pytest.raises(pymysql.MySQLError, match="denied"):
        cluster.sql(lookup, user=user)
    run(f"GRANT SELECT_PRIV ON {database}.t TO {user}")
    assert cluster.sql(lookup, lookup, user=user) == [(5,)]
    run(f"SET PROPERTY FOR '{user}' 'resource_tags.location' = 'elsewhere'")
    refusal = "No backend available" if cluster.default_store else "no queryable replicas"
    with pytest.raises(pymysql.MySQLError, match=refusal):
        cluster.sql(lookup, user=user)


def test_connections_get_their_own_answers_while_a_backend_dies(start_cluster):
    cluster = start_cluster(2)
    cluster.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT, n INT) DUPLICATE KEY(k) DISTRIBUTED BY HASH(k)",
                f"INSERT INTO d.t SELECT number, -number {NUMBERS}")

    def look_up(first):
        with cluster.connect(database="d") as connection, connection.cursor() as cursor:
            for key in range(first, first + 100):
                if key == 50:
                    cluster.backends[0].kill()
                cursor.execute(f"SELECT n FROM t WHERE k = {key}")
                assert cursor.fetchall() == ((-key,),)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(look_up, range(0, 800, 100)))
