"""What a table should hold, for operations.py: its definition and its rows, with no thought of where they are kept."""

import dataclasses
import enum
import itertools
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

KEYS, PARTS = 3000, range(4)
NUMBERS = itertools.count(1)
WIDENINGS = {"SMALLINT": "INT", "INT": "BIGINT", "BIGINT": "DECIMAL(24,2)", "VARCHAR(20)": "STRING"}

# It has k, part and v, which every table does, and added columns by their first names. It is never changed in place.
Row = dict[str, object]


class Model(enum.Enum):
    DUPLICATE = enum.auto()
    UNIQUE = enum.auto()
    SEQUENCED = enum.auto()  # by v
    AGGREGATE = enum.auto()  # the sum of v, and the last of each added column


class Partitioning(enum.Enum):
    """Each value of `part` has a partition to itself."""

    NONE = ""
    RANGE = "PARTITION BY RANGE (part)"
    LIST = "PARTITION BY LIST (part)"
    AUTO = "AUTO PARTITION BY LIST (part)"


def partition_name(part: int) -> str:
    """As AUTO gives it."""
    return f"p{part}1"


def literal(value: object) -> str:
    return "NULL" if value is None else repr(value)


@dataclass(frozen=True)
class AddedColumn:
    name: str
    sql_type: str
    default: object

    def random_value(self, chance: random.Random) -> object:
        number = chance.randrange(-50, 30_000)
        return None if number % 5 == 0 else type(self.default)(number)


@dataclass(eq=False)
class Table:
    name: str
    model: Model
    partitioning: Partitioning
    numbered: bool  # has an AUTO_INCREMENT column, id, of which we know only that it never repeats
    parts: frozenset[int] = frozenset(PARTS)  # that rows may have
    added_keys: tuple[str, ...] = ()  # always 7, so that the same rows stay distinct
    added: dict[str, AddedColumn] = field(default_factory=dict)
    rows: dict[object, Row] = field(default_factory=dict)
    deleted: dict[object, Row] = field(default_factory=dict)  # the keys that still hold their sequence values
    binned: dict[int, "Table"] = field(default_factory=dict)  # the table as it was before each partition went

    def copy(self, name: str | None = None) -> "Table":
        return dataclasses.replace(self, name=name or self.name, added=dict(self.added), rows=dict(self.rows),
                                   deleted=dict(self.deleted), binned={})

    def partition_definition(self, part: int) -> str:
        values = f"[({part}), ({part + 1}))" if self.partitioning is Partitioning.RANGE else f"IN ({part})"
        return f"PARTITION {partition_name(part)} VALUES {values}"

    def column_definition(self, column: AddedColumn) -> str:
        aggregation = " REPLACE" * (self.model is Model.AGGREGATE)
        return f"{column.name} {column.sql_type}{aggregation} DEFAULT '{column.default}'"

    def definition(self) -> str:
        """Up to DISTRIBUTED BY."""
        columns = ("k INT NOT NULL, part INT NOT NULL, v BIGINT" + " SUM" * (self.model is Model.AGGREGATE) +
                   ", id BIGINT AUTO_INCREMENT" * self.numbered)
        key = "UNIQUE" if self.model is Model.SEQUENCED else self.model.name
        listed = [] if self.partitioning is Partitioning.AUTO else map(self.partition_definition, sorted(self.parts))
        partitions = self.partitioning.value and f"{self.partitioning.value} ({', '.join(listed)})"
        return f"CREATE TABLE {self.name} ({columns}) {key} KEY (k, part) {partitions}"

    def column_list(self) -> str:
        return ", ".join(["k", "part", "v", *(column.name for column in self.added.values())])

    def with_added_keys(self, columns: str) -> str:
        """For a load that must name every key column."""
        return columns + "".join(f", {name} = 7" for name in self.added_keys)

    def values(self, row: Row) -> tuple:
        """In the order of column_list."""
        return row["k"], row["part"], row["v"], *(row.get(first, now.default) for first, now in self.added.items())

    def values_clause(self, rows: list[Row]) -> str:
        tuples = (f"({', '.join(map(literal, self.values(row)))})" for row in rows)
        return f"({self.column_list()}) VALUES {', '.join(tuples)}"

    def random_rows(self, chance: random.Random, parts: Iterable[int] | None = None) -> list[Row]:
        """Their keys differ, but are often in the table."""
        parts, limit = sorted(parts or self.parts), chance.choice([20, KEYS])
        keys = {(chance.randrange(limit), chance.choice(parts)) for _ in range(chance.choice([1, 5, 100]))}
        return [{"k": k, "part": part, "v": chance.randrange(1000),
                 **{first: column.random_value(chance) for first, column in self.added.items()}}
                for k, part in sorted(keys)]

    def stored(self, row: Row) -> Row | None:
        """The one with the same key."""
        return self.rows.get((row["k"], row["part"]))

    def write(self, rows: Iterable[Row]) -> None:
        for row in rows:
            key = next(NUMBERS) if self.model is Model.DUPLICATE else (row["k"], row["part"])
            former = self.rows.get(key) or self.deleted.get(key)
            if former and self.model is Model.AGGREGATE:
                self.rows[key] = row | {"v": former["v"] + row["v"]}
            elif not (former and self.model is Model.SEQUENCED and former["v"] > row["v"]):
                self.rows[key] = row

    def update(self, change: Callable[[Row], Row]) -> None:
        """Of anything but a unique key."""
        self.rows = {key: change(row) for key, row in self.rows.items()}

    def delete(self, condition: Callable[[Row], bool]) -> None:
        doomed = {key: self.rows.pop(key) for key, row in list(self.rows.items()) if condition(row)}
        if self.model is Model.SEQUENCED:
            self.deleted |= doomed

    def replace_parts(self, parts: Iterable[int], source: "Table | None" = None) -> None:
        """By those of `source`, or by nothing."""
        def merged(own: dict[object, Row], other: dict[object, Row]) -> dict[object, Row]:
            return ({key: row for key, row in own.items() if row["part"] not in parts} |
                    {key: row for key, row in other.items() if row["part"] in parts})

        self.rows = merged(self.rows, source.rows if source else {})
        self.deleted = merged(self.deleted, source.deleted if source else {})

    def filled_parts(self) -> list[int]:
        return sorted({row["part"] for row in self.rows.values()})
