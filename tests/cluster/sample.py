"""A table with the values that drivers most often get wrong."""

import datetime
from decimal import Decimal

COLUMNS = ["id", "price", "ratio", "day", "seen", "name", "note", "flag"]
ROWS = [
    (-1, None, None, None, None, None, None, None),
    (2**63 - 1, Decimal("-1234567890123456.78"), 0.1 + 0.2, datetime.date(2024, 2, 29),
     datetime.datetime.fromisoformat("2024-03-31 02:30:58.123456"), "it's 🚢", "a\\b\n\"c\"", 1),
]


def create_sample(cluster, database):
    """Makes `sample`, an empty `copy` of it, and `sample_view`."""
    with cluster.connect(database=database) as connection, connection.cursor() as cursor:
        cursor.execute("""CREATE TABLE sample (id BIGINT NOT NULL, price DECIMAL(18, 2) COMMENT 'net', ratio DOUBLE,
            day DATE, seen DATETIME(6), name VARCHAR(64), note STRING, flag BOOLEAN) UNIQUE KEY (id)
            DISTRIBUTED BY HASH (id) BUCKETS 1""")
        cursor.executemany("INSERT INTO sample VALUES (%s, %s, %s, %s, %s, %s, %s, %s)", ROWS)
        cursor.execute("CREATE TABLE copy LIKE sample")
        cursor.execute("CREATE VIEW sample_view AS SELECT id, name FROM sample")
