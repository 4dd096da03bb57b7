"""What operations.py holds a cluster to."""

import collections
import os
import time

from fuzz.table_model import Table
from fuzz.table_writes import Client
from harness.cluster import Cluster, wait_for

LOOKUPS = 3


def expect(client: Client, query: str, rows: list[tuple]) -> None:
    got, wanted = collections.Counter(client.query(query)), collections.Counter(rows)
    extra, lacking = [*(got - wanted)], [*(wanted - got)]
    assert got == wanted, f"{query} has {len(extra)} too many, {extra[:5]}, and lacks {len(lacking)}, {lacking[:5]}"


def check_table(client: Client, table: Table, other: Table) -> None:
    """A scan would not notice a row in the wrong shard. Lookups, colocated joins and distinct counts do."""
    rows, select = [*map(table.values, table.rows.values())], f"SELECT {table.column_list()} FROM {table.name}"
    expect(client, select, rows)
    expect(client, f"SELECT count(*) FROM {table.name}", [(len(rows),)])
    for k, part, *_ in client.chance.sample(rows, min(len(rows), LOOKUPS)):
        expect(client, f"{select} WHERE k = {k} AND part = {part}", [row for row in rows if row[:2] == (k, part)])
    matches = collections.Counter((row["k"], row["part"]) for row in other.rows.values())
    expect(client, f"SELECT count(*) FROM {table.name} a JOIN {other.name} b ON a.k = b.k AND a.part = b.part",
           [(sum(matches[row[:2]] for row in rows),)])
    expect(client, f"SELECT count(DISTINCT k) FROM {table.name}", [(len({row[0] for row in rows}),)])
    if table.numbered:
        expect(client, f"SELECT count(DISTINCT id) FROM {table.name}", [(len(rows),)])


def check_falls_idle(client: Client, calm_seconds: float) -> None:
    """There must come a time of that length in which nothing is merged, copied or waiting to be moved."""
    deadline, calm_since, before = time.monotonic() + 60, time.monotonic(), None
    while time.monotonic() < calm_since + calm_seconds:
        work = [(row["FragmentsRun"], row["FilesReceived"]) for row in client.show("BACKEND COUNTERS")]
        moves = client.show("REPLICA MOVES") + client.show("TABLE MOVES")
        if moves or work != before:
            assert time.monotonic() < deadline, f"the cluster stays busy: {before}, then {work}; {moves}"
            calm_since, before = time.monotonic(), work
        time.sleep(0.1)


def check_nothing_is_left(cluster: Cluster, vaults: list[str]) -> None:
    folders = [*(node.folder / "data" for node in cluster.backends), *(cluster.folder / vault for vault in vaults)]

    def files() -> list[str]:
        return [f"{path}/{name}" for folder in folders for path, _, names in os.walk(folder) for name in names]

    try:
        wait_for("end to the files", lambda: not files(), seconds=90)
    except TimeoutError:
        raise AssertionError(f"these are left: {files()}") from None
