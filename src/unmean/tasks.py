"""Running independent tasks, on all cores once they prove slow enough to pay for the start-up."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from unmean.errors import whole_number

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many steps are finished, and how many there are."""

_WORKER_START_SECONDS = 5


@cache
def _thread_pools() -> Any:
    import numpy  # noqa: F401  (the controller sees only libraries that are already loaded)

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """Threads change BLAS's rounding, and one seed must give one result on any number of cores."""
    return _thread_pools().limit(limits=1, user_api="blas")


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None  # None: all cores, when worth it
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs != -1:
            whole_number("--jobs", self.jobs, 1, 1024)

    def map(
        self, label: str, task: Callable[[Item], Outcome], items: Sequence[Item]
    ) -> Iterator[Outcome]:
        """The outcomes, in the order of the items."""
        self.tell(label, 0, len(items))
        for done, outcome in enumerate(self._outcomes(task, items), 1):
            self.tell(label, done, len(items))
            yield outcome

    def tell(self, label: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(label, done, total)

    def _outcomes(
        self, task: Callable[[Item], Outcome], items: Sequence[Item]
    ) -> Iterator[Outcome]:
        done, spent = 0, 0.0
        while done < len(items) and not self._should_spread(spent, done, len(items) - done):
            started = time.monotonic()
            outcome = _run(task, items[done])
            spent += time.monotonic() - started
            done += 1
            yield outcome
        if done < len(items):
            from joblib import Parallel, delayed

            pool = Parallel(self.jobs or -1, return_as="generator")
            yield from pool(delayed(_run)(task, item) for item in items[done:])

    def _should_spread(self, spent: float, done: int, left: int) -> bool:
        if self.jobs == 1 or left < 2:
            return False
        # One task more in the divisor, since the first also pays for imports.
        return self.jobs is not None or (
            spent > 1 and spent / (done + 1) * left > _WORKER_START_SECONDS
        )


def _run(task: Callable[[Item], Outcome], item: Item) -> Outcome:
    with one_blas_thread():
        return task(item)
