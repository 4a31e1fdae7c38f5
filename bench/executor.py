"""Prints how many empty tasks a second an executor runs: executor.py fair|plain THREADS USERS."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

from fairfeed import FairExecutor

TASKS = 100_000


def nothing() -> None:
    pass


def main(kind: str, threads: int, users: int) -> None:
    owners = [f"u{task % users}" for task in range(TASKS)]
    start = time.perf_counter()
    if kind == "fair":
        with FairExecutor(threads) as fair:
            futures = [fair.submit_as(user, nothing) for user in owners]
    else:
        with ThreadPoolExecutor(threads) as plain:
            futures = [plain.submit(nothing) for _ in owners]
    for future in futures:
        future.result()
    print(TASKS / (time.perf_counter() - start))


main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
