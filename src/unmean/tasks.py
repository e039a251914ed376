"""Running independent tasks, on all cores once they prove slow enough to pay for the start-up."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from unmean import clock
from unmean.errors import InputError, import_extra
from unmean.notices import Private

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many steps are finished, and how many there are."""

_WORKER_START_SECONDS = 5
_CONNECT_SECONDS = 10
_QUIET_SECONDS = 1


@cache
def _thread_pools() -> Any:
    import numpy  # noqa: F401  (the controller sees only libraries that are already loaded)

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """Threads change BLAS's rounding, and one seed must give one result on any number of cores."""
    return _thread_pools().limit(limits=1, user_api="blas")


@contextmanager
def bounded(seconds: float | None, progress: Progress | None) -> Iterator[Progress | None]:
    """Under a deadline. Gives a `progress` that also hears, now and then, of the steps within."""
    latest, spoke, doing = ("Working", 0, 1), time.monotonic(), ""

    def tell(label: str, done: int, total: int) -> None:
        nonlocal latest
        latest = label, done, total
        if progress:
            progress(*latest)

    def listen(step: str) -> None:
        nonlocal spoke, doing
        verb = step.partition(" ")[0]  # a new kind of step may be long, so it is never held back
        is_due = verb != doing or time.monotonic() - spoke > _QUIET_SECONDS
        if progress and latest[1] < latest[2] and is_due:
            spoke, doing = time.monotonic(), verb
            progress(f"{latest[0]} ({step})", *latest[1:])

    with clock.within(seconds), clock.telling(listen) if progress else nullcontext():
        yield tell


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None  # None: all cores, when worth it
    progress: Progress | None = None
    scheduler: str | None = None  # of a Dask cluster, which then takes the place of the cores

    def map(
        self, label: str, task: Callable[[Item], Outcome], items: Sequence[Item]
    ) -> Iterator[Outcome]:
        """The outcomes, in the order of the items."""
        outcomes = (
            self._outcomes(task, items) if self.scheduler is None else self._on_cluster(task, items)
        )
        return self.counted(label, outcomes, len(items))

    def counted(self, label: str, outcomes: Iterable[Outcome], total: int) -> Iterator[Outcome]:
        tell = self.progress or (lambda label, done, total: None)
        tell(label, 0, total)
        for done, outcome in enumerate(outcomes, 1):
            tell(label, done, total)
            yield outcome

    @contextmanager
    def cluster(self) -> Iterator[Any]:
        distributed = import_extra("distributed", "dask")
        try:
            client = distributed.Client(
                self.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                "No Dask scheduler answers at ", Private(self.scheduler), "."
            ) from error
        with client:
            try:
                client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
                yield client
            except (TimeoutError, distributed.KilledWorker) as error:
                raise InputError(
                    "The cluster at ",
                    Private(self.scheduler),
                    " has no worker that can do the work.",
                ) from error

    def _on_cluster(
        self, task: Callable[[Item], Outcome], items: Sequence[Item]
    ) -> Iterator[Outcome]:
        with self.cluster() as client:
            shared = client.submit(
                _identity, task, pure=False
            )  # sent once, and kept if a worker is lost
            ends = _wall_deadline()
            for future in [client.submit(_run, shared, item, ends, pure=False) for item in items]:
                yield future.result()

    def _outcomes(
        self, task: Callable[[Item], Outcome], items: Sequence[Item]
    ) -> Iterator[Outcome]:
        done, spent = 0, 0.0
        while done < len(items) and not self._should_spread(spent, done, len(items) - done):
            started = time.monotonic()
            outcome = _run(task, items[done], _wall_deadline())
            spent += time.monotonic() - started
            done += 1
            yield outcome
        if done < len(items):
            from joblib import Parallel, delayed

            pool = Parallel(self.jobs or -1, return_as="generator")
            ends = _wall_deadline()
            yield from pool(delayed(_run)(task, item, ends) for item in items[done:])

    def _should_spread(self, spent: float, done: int, left: int) -> bool:
        if self.jobs == 1 or left < 2:
            return False
        # One task more in the divisor, since the first also pays for imports.
        return self.jobs is not None or (
            spent > 1 and spent / (done + 1) * left > _WORKER_START_SECONDS
        )


def _identity(value: Item) -> Item:
    return value


def _wall_deadline() -> float:
    """Other processes and machines share no other clock."""
    return time.time() + clock.seconds_left()


def _run(task: Callable[[Item], Outcome], item: Item, ends: float) -> Outcome:
    with one_blas_thread(), clock.within(ends - time.time()):
        return task(item)
