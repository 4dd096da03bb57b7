"""A join's runtime filters reach the scans of other fragments, and drop only rows that it cannot match."""

import re

import pytest

from harness.cluster import Cluster

ROWS = 300_000
GROUPS = 100_000

# Each gives the receivers' filters another form.
KEYS = {
    "dense": "{}",
    "sparse": "{} * 10007",
    "very sparse": "{} * 1000000007",
    "text": "concat('key ', {})",
    "real": "{} * 0.5e0",
}


@pytest.fixture(scope="module")
def cluster():
    with Cluster(3) as running:
        running.sql("CREATE DATABASE d")
        for number, key in enumerate(KEYS.values()):
            for name, value, rows in (("facts", f"(number % {GROUPS})", ROWS), ("wanted", "number", GROUPS)):
                running.sql(f"CREATE TABLE d.{name}{number} DISTRIBUTED BY HASH(id) BUCKETS 6 "
                            "PROPERTIES ('replication_num' = '1') "
                            f"AS SELECT number AS id, {key.format(value)} AS k FROM numbers('number' = '{rows}')")
        yield running


@pytest.mark.parametrize("number", range(len(KEYS)), ids=KEYS)
@pytest.mark.parametrize("step", [100, GROUPS - 1, None], ids=["many", "two", "none"])
def test_a_filter_crosses_a_shuffle(cluster, number, step):
    ids = range(0, GROUPS, step) if step else []
    condition = f"w.id % {step} = 0" if step else "w.id % 100 = 100"
    sql = (f"SELECT count(*), sum(g.total) FROM (SELECT k, sum(id) AS total FROM d.facts{number} GROUP BY k) g "
           f"JOIN d.wanted{number} w ON g.k = w.k WHERE {condition}")
    total = sum(sum(range(first, ROWS, GROUPS)) for first in ids)
    assert cluster.sql(sql) == [(len(ids), total or None)]

    plan = "\n".join(line for (line,) in cluster.sql(f"EXPLAIN ANALYZE {sql}"))
    scan = re.search(r"SCAN d.facts.*((\n *\|.*)+)", plan)
    assert re.search("SEND shuffle.* with filter", plan), plan
    if step != GROUPS - 1:  # receivers with one key each send only bounds
        assert sum(map(int, re.findall(r"(\d+) rows", scan[1]))) < ROWS / 4, plan


@pytest.mark.parametrize(("length", "is_broadcast"), [(10, True), (2000, False)])
def test_long_texts_stay_where_they_are(cluster, length, is_broadcast):
    cluster.sql(f"CREATE TABLE d.notes{length} DISTRIBUTED BY HASH(id) BUCKETS 6 PROPERTIES ('replication_num' = '1') "
                f"AS SELECT number AS id, lpad(number, {length}, 'x') AS body FROM numbers('number' = '3000')")
    sql = f"SELECT max(concat(f.id, n.body)) FROM d.facts0 f JOIN d.notes{length} n ON f.k = n.id"
    plan = "\n".join(line for (line,) in cluster.sql(f"EXPLAIN {sql}"))
    assert ("SEND broadcast" in plan) == is_broadcast, plan
