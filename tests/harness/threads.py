"""Work that goes on while something else happens."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor


@contextlib.contextmanager
def alongside(stop: threading.Event, works: Sequence[Callable[[], object]]) -> Iterator[None]:
    """Runs each on a thread, sets `stop` when the block ends, and raises what any of them has raised."""
    with ThreadPoolExecutor(len(works)) as pool:
        futures = [pool.submit(work) for work in works]
        try:
            yield
        finally:
            stop.set()
    for future in futures:
        future.result()
