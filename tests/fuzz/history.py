"""What clients saw of a cluster, and the rules that it must have kept. Times are those of one monotonic clock."""

import bisect
import collections
import enum
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

ROWS_PER_WRITE = {"events": 2, "tables": 1}


class Outcome(enum.Enum):
    COMMITTED = "acknowledged"
    FAILED = "refused"
    UNKNOWN = "in doubt"


@dataclass
class Write:
    """Adds its id to a set (`events` or `tables`), or makes it the value of a register (any other target)."""

    id: int
    target: str
    invoked: float
    completed: float = math.inf
    outcome: Outcome = Outcome.UNKNOWN
    load: int | None = None  # the id that the leader gave it, which tells whose term that was

    def is_acknowledged_by(self, moment: float) -> bool:
        return self.outcome is Outcome.COMMITTED and self.completed < moment


@dataclass
class Read:
    target: str
    ids: range  # that it asked about
    invoked: float
    completed: float
    seen: dict[int, int]  # how many rows of each write
    through: str = ""


@dataclass
class History:
    writes: dict[int, Write] = field(default_factory=dict)
    reads: list[Read] = field(default_factory=list)

    # Once all is calm
    final: dict[str, dict[int, int]] = field(default_factory=dict)  # as Read.seen, for each set
    counts: list[int] = field(default_factory=list)  # that transactions took from one shared counter
    terms: list[int] = field(default_factory=list)  # the first load id of each, in order
    catalogs: dict[str, object] = field(default_factory=dict)  # of each frontend, at one version

    def violations(self) -> list[str]:
        by_target = collections.defaultdict(list)
        for _, write in sorted(self.writes.items()):
            by_target[write.target].append(write)
        last = [Read(target, range(max(self.writes) + 1), math.inf, math.inf, seen, "the end")
                for target, seen in self.final.items()]
        found = [*self._two_writers(), *self._lost_updates(), *self._diverged_catalogs()]
        for read in [*self.reads, *last]:
            found += self._wrongly_seen(read)
            find_absent = self._missed if read.target in ROWS_PER_WRITE else self._overwritten
            found += find_absent(read, by_target[read.target])
        return found

    def _wrongly_seen(self, read: Read) -> Iterator[str]:
        whole = ROWS_PER_WRITE.get(read.target, 1)
        for number, rows in read.seen.items():
            write = self.writes.get(number)
            if not write or write.invoked > read.completed:
                yield f"invented: {number}, at {read.through}"
            elif write.outcome is Outcome.FAILED:
                yield f"refused, yet committed: {write}"
            elif rows != whole:
                yield f"{'doubled' if rows > whole else 'partial'}: {rows} rows of {write}, at {read.through}"
            elif read.target in self.final and number not in self.final[read.target]:
                yield f"lost after it was read: {write}"

    def _missed(self, read: Read, writes: list[Write]) -> Iterator[str]:
        first, end = (bisect.bisect_left(writes, at, key=lambda write: write.id)
                      for at in (read.ids.start, read.ids.stop))
        for write in writes[first:end]:
            if write.is_acknowledged_by(read.invoked) and write.id not in read.seen:
                what = "stale read" if write.id in self.final[read.target] else "lost"
                yield f"{what}: {write} is missing at {read.through}, asked at {read.invoked}"

    def _overwritten(self, read: Read, writes: list[Write]) -> Iterator[str]:
        """A register has one client, whose writes follow each other. One in doubt may land at any later time."""
        begun = bisect.bisect_left(writes, read.invoked, key=lambda write: write.invoked)
        latest = next((writes[i] for i in reversed(range(begun)) if writes[i].is_acknowledged_by(read.invoked)), None)
        shown = [self.writes[number] for number in read.seen if number in self.writes]
        if latest and all(write.id < latest.id and write.outcome is not Outcome.UNKNOWN for write in shown):
            yield f"stale read: {read.seen} in place of {latest} at {read.through}, asked at {read.invoked}"

    def _two_writers(self) -> Iterator[str]:
        """Once a leader has acknowledged a write, no earlier one may acknowledge any that is sent afterwards."""
        by_term = collections.defaultdict(list)
        for write in self.writes.values():
            if write.outcome is Outcome.COMMITTED and write.load:
                by_term[bisect.bisect_right(self.terms, write.load)].append(write)
        successor = None
        for _, writes in sorted(by_term.items(), reverse=True):
            last = max(writes, key=lambda write: write.invoked)
            if successor and successor.completed < last.invoked:
                yield f"two writers: {last} was committed in an earlier term than {successor}"
            successor = min([*writes, successor or last], key=lambda write: write.completed)

    def _lost_updates(self) -> Iterator[str]:
        if sorted(self.counts) != list(range(1, len(self.counts) + 1)):
            yield f"lost update: transactions counted {sorted(self.counts)}"

    def _diverged_catalogs(self) -> Iterator[str]:
        first = next(iter(self.catalogs), None)
        for name, catalog in self.catalogs.items():
            if catalog != self.catalogs[first]:
                yield f"diverged: {name} has {catalog}, and {first} has {self.catalogs[first]}"
