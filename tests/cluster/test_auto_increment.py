"""AUTO_INCREMENT values are unique among writers, backends and runs of the frontend."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from groups import revive


def test_no_number_is_given_twice(start_cluster, tmp_path):
    cluster = start_cluster(2)
    cluster.sql("CREATE DATABASE d",
                "CREATE TABLE d.t (id BIGINT NOT NULL AUTO_INCREMENT(100), v INT, w INT AS (v + 1)) "
                "UNIQUE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 2")
    (tmp_path / "rows").write_text("\\N\t1\n" * 9000)
    writes = {"INSERT INTO d.t (v) VALUES (1), (1)": 2,
              "INSERT INTO d.t (v) SELECT 1 FROM numbers(30000)": 30000,
              f"LOAD DATA LOCAL INFILE '{tmp_path}/rows' INTO TABLE d.t": 9000}
    for _ in range(2):
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(cluster.sql, [*writes] * 2))
        cluster.frontend.kill()
        revive(cluster)
    rows = 4 * sum(writes.values())
    assert cluster.sql("SELECT count(*), min(id), sum(w) FROM d.t") == [(rows, 100, 2 * rows)]


@pytest.mark.also_through_follower
def test_clients_are_told_the_number(cluster, database):
    with cluster.connect(database=database) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT) AUTO_INCREMENT=7")
        for sql, in_packet, in_function in [("INSERT INTO t (v) VALUES (1), (2)", 7, 7),
                                            ("EXPLAIN INSERT INTO t (v) VALUES (1)", None, 7),
                                            ("INSERT INTO t (v) SELECT 3", 9, 9),
                                            ("INSERT INTO t VALUES (50, 4)", 50, 9)]:
            cursor.execute(sql)
            assert cursor.lastrowid == in_packet
            cursor.execute("SELECT last_insert_id()")
            assert cursor.fetchone() == (in_function,)
