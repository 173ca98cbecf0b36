"""How kernels are compiled and spread over threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

# Kernels allocate nothing, so numba's reference counting (_nrt) is off: it costs an
# atomic operation for each array in each call, and compile time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """A function that Python calls. It is cached on disk and releases the GIL."""
    return cast(F, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def routine(function: F) -> F:
    """A function that only kernels call. It is cached as part of them."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: F) -> F:
    """A routine for inner loops, where passing its arrays would cost more than its work."""
    options = {"no_cpython_wrapper": True, "forceinline": True, **_OPTIONS}
    return cast(F, numba.njit(**options)(function))


def n_threads(n_jobs: int | None) -> int:
    """None and -1 are all the cores this process may use, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return max(1, cores + 1 + (n_jobs or -1))


def in_parallel(work: Callable[[T], R], tasks: Iterable[T], threads: int) -> list[R]:
    """`work` on each task, in order. No thread outlives the call, so forking is safe."""
    tasks = list(tasks)
    threads = min(threads, len(tasks))
    if threads <= 1:
        return [work(task) for task in tasks]
    waiting = list(enumerate(tasks))[::-1]
    results: dict[int, R] = {}

    def drain() -> None:
        try:
            while True:
                try:
                    index, task = waiting.pop()
                except IndexError:
                    return
                results[index] = work(task)
        finally:
            waiting.clear()  # an error or Ctrl-C stops the other threads too

    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(drain) for _ in range(threads - 1)]
        drain()
        for other in others:
            other.result()
    return [results[index] for index in range(len(tasks))]


def before_compiling(announce: Callable[[], None]) -> AbstractContextManager[object]:
    """While this is open, `announce` is called once if a kernel is not in the cache."""
    waiting = [announce]

    def on_start(_self: object, _event: object) -> None:
        while waiting:
            waiting.pop()()

    methods = {"on_start": on_start, "on_end": lambda _self, _event: None}
    listener = type("Announcer", (event.Listener,), methods)()
    return cast(
        AbstractContextManager[object],
        event.install_listener("numba:compile", listener),
    )
