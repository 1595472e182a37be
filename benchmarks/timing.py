"""Timing rivals fairly, and printing the result."""

from collections.abc import Callable, Iterable, Sequence
from statistics import median
from time import perf_counter


def alternate(*rivals: Callable[[], object], rounds: int, repeats: int = 1) -> list[float]:
    """Each rival's median seconds a call. They take turns, after one untimed round."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds + 1):
        for rival, own in zip(rivals, times, strict=True):
            start = perf_counter()
            for _ in range(repeats):
                rival()
            own.append((perf_counter() - start) / repeats)
    return [median(own[1:]) for own in times]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row), "|", flush=True)
