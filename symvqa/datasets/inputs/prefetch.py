"""Work done on threads, a bounded way ahead of its use."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def prefetched(make: Callable[[A], B], items: Iterable[A], workers: int) -> Generator[B, None, None]:
    """`map(make, items)`, with at most two results for each worker made ahead.

    >>> list(prefetched(abs, [-1, 2, -3], workers=2))
    [1, 2, 3]
    """
    pending: deque[Future[B]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(make, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
