"""What the benchmarks share: timing a call, and printing a row of figures."""

import time
from collections.abc import Callable
from typing import Any

# A call is not repeated once it has taken this many seconds in all.
BUDGET = 6.0


def best_time(work: Callable[[], Any], most: int = 9) -> tuple[float, Any]:
    """The least seconds of several runs, and the last result."""
    times: list[float] = []
    while sum(times) < BUDGET and len(times) < most:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def compare(job: str, ours: float, **peers: float) -> None:
    against = "".join(
        f"   {name} {seconds:.3g} s ({seconds / ours:.1f}x)"
        for name, seconds in peers.items()
    )
    print(f"{job:<34} rulegen {ours:.3g} s{against}", flush=True)
