"""Times, in ms."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle

import numpy as np

Call = Callable[[], object]


def timed(call: Call) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def in_turns(calls: Mapping[str, Call], rounds: int, turn_ms: float) -> dict[str, list[float]]:
    """Each call's times. Short turns spread the machine's drift over all of them."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for call in calls.values():
        call()
    for _ in range(rounds):
        for name, call in calls.items():
            turn = [timed(call)]
            while sum(turn) < turn_ms:
                turn.append(timed(call))
            times[name] += turn
    return times


def over[T](call: Callable[[T], object], inputs: Iterable[T]) -> Call:
    """Calls with the next input each time, round and round."""
    source = cycle(inputs)
    return lambda: call(next(source))


def spread(times: Sequence[float]) -> dict[str, float]:
    return {"median ms": float(np.median(times)), "p99 ms": float(np.percentile(times, 99))}
