"""Bounded prefetching in threads, for work that waits on I/O or releases the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice


def prefetch_items[Item](items: Iterable[Item]) -> Iterator[Item]:
    """Yield `items`, producing each in a thread while the caller uses the previous one."""
    iterator = iter(items)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(list, islice(iterator, 1))
        while next_items := future.result():
            future = pool.submit(list, islice(iterator, 1))
            yield next_items[0]


def map_with_prefetch[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int
) -> Iterator[Result]:
    """Map `function` over `items` in order, starting at once and staying `thread_count` ahead.

    This is `Executor.map(buffersize=)`, which Python 3.12 on GPU machines lacks.
    """
    pool = ThreadPoolExecutor(thread_count)
    futures = (pool.submit(function, item) for item in items)
    pending = deque(islice(futures, thread_count))

    def iter_results() -> Iterator[Result]:
        with pool:
            while pending:
                yield pending.popleft().result()
                pending.extend(islice(futures, 1))

    return iter_results()
