"""The time and peak memory of a call or a command, each in a process of its own."""

import multiprocessing
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import best_time

# Work is repeated for about this long, and at least once more unless it is slow.
SECONDS, SLOW = 0.7, 3.0
# A child's peak memory starts from its parent's, so a small process starts commands.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ,
    file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)]), 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    remark: str = ""


def apart(work):
    """The result of `work`, which runs in a fork."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sender.send(work())
    )
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        raise ChildProcessError from None
    finally:
        child.join()


def of_call(work, afterwards=lambda result: ""):
    """Memory is the most that the first call adds to the process."""
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = _peak()
    seconds, result = best_time(work, 1)
    megabytes = _peak() - before
    if repeats := _repeats(seconds):
        seconds = min(seconds, best_time(work, repeats)[0])
    return Cost(seconds, megabytes, afterwards(result) or "")


def of_command(*arguments, once=False, **environment):
    """Of Python with these arguments. Memory is the whole process's."""
    command = [sys.executable, "-Sc", LAUNCHER, sys.executable, *map(str, arguments)]
    # An installed package has its bytecode.
    environment = os.environ | environment | {"PYTHONDONTWRITEBYTECODE": ""}

    def run():
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return Cost(*map(float, done.stdout.split()))

    first = run()
    return min([first, *(run() for _ in range(0 if once else _repeats(first.seconds)))])


def _repeats(seconds):
    return 0 if seconds > SLOW else max(1, round(SECONDS / seconds), 2 * (seconds < 1))


def _peak():
    status = Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
