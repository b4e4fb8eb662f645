"""What the estimators share: input checks, seeds and parallel work."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from .._base.checks import Progress, checked_integer
from .._base.errors import InputError
from .._base.limits import MAX_THREADS
from ..kernels._arrays import F64s

Indices = NDArray[np.intp]
Seed = int | np.random.RandomState | None
T = TypeVar("T")


@contextlib.contextmanager
def input_errors() -> Iterator[None]:
    """Raise scikit-learn's complaints about input as `InputError`."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


def new_rows(estimator: Any, X: Any) -> F64s:
    """Accept rows for a fitted estimator to judge."""
    check_is_fitted(estimator)
    with input_errors():
        return np.asarray(validate_data(estimator, X, dtype=np.float64, reset=False))


def is_frame(X: Any) -> bool:
    """Whether rows are a pandas or polars frame, whose names and types a pipeline may need."""
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def rows_of(X: Any, rows: Any) -> Any:
    """The rows of an array or a frame that a mask selects."""
    return _safe_indexing(X, np.flatnonzero(rows))


def columns_of(X: Any, columns: Indices) -> Any:
    """Some columns of an array or a frame."""
    return _safe_indexing(X, columns.tolist(), axis=1)


def one_each(name: str, values: Any, rows: int) -> NDArray[Any]:
    """Accept one value for each row."""
    values = np.asarray(values)
    if values.shape != (rows,):
        raise InputError(
            f"{name} must hold one value for each of {rows} rows, not shape {values.shape}"
        )
    return np.asarray(values)


def numbered_groups(groups: Any, rows: int) -> tuple[NDArray[Any], Indices]:
    """The sorted groups, and each row's position among them."""
    groups = one_each("groups", groups, rows)
    try:
        names, numbers = np.unique(groups, return_inverse=True)
        if (names == names).all():
            return names, numbers
    except TypeError:
        pass
    raise InputError("groups must be all numbers or all text, with none missing")


def seed_source(random_state: Seed) -> np.random.RandomState:
    """Accept scikit-learn's `random_state`."""
    with input_errors():
        source: np.random.RandomState = check_random_state(random_state)
    return source


def draw_seed(source: np.random.RandomState) -> int:
    """A seed for one piece of work."""
    return int(source.randint(2**31 - 1))


def seeded_clone(estimator: Any, seed: Seed) -> Any:
    """An unfitted copy in which every `random_state` left open is `seed`."""
    copy = clone(estimator)
    unset = [
        name
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return copy.set_params(**dict.fromkeys(unset, seed))


class _SerialBlas:
    """Holds BLAS to one thread while any task runs, since its limit is the whole process's."""

    def __init__(self) -> None:
        self._lock, self._tasks = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._tasks:
                self._limit = ThreadpoolController().select(user_api="blas").limit(limits=1)
            self._tasks += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._tasks -= 1
            if not self._tasks:
                self._limit.restore_original_limits()


_SERIAL_BLAS = _SerialBlas()


def _on_one_thread(task: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    # The bits of a matrix product depend on the thread count. OpenMP's is each thread's own.
    with _SERIAL_BLAS, ThreadpoolController().select(user_api="openmp").limit(limits=1):
        return task(*arguments)


def run_tasks(
    task: Callable[..., T],
    arguments: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    progress: Progress | None = None,
) -> list[T]:
    """Call `task` with each tuple of arguments. The results do not depend on `n_jobs`."""
    if n_jobs is not None and checked_integer("n_jobs", n_jobs, -MAX_THREADS, MAX_THREADS) == 0:
        raise InputError("n_jobs must not be 0; use -1 for all cores")
    report = progress or (lambda done, total: None)
    report(0, len(arguments))
    results: list[T] = []
    calls = (delayed(_on_one_thread)(task, each) for each in arguments)
    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:  # The multiprocessing backend gives its results only at the end.
        parallel = Parallel(n_jobs)
    for result in parallel(calls):
        results.append(result)
        report(len(results), len(arguments))
    return results


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that predicts the most likely class of its `predict_proba`."""

    classes_: NDArray[Any]

    def _training_rows(self, X: Any, y: Any, framed: bool = False) -> tuple[Any, Indices]:
        """Accept training data, set `classes_`, and number the labels from 0.

        If `framed`, X is a data frame, and stays as it is.
        """
        with input_errors():
            if framed:
                y = one_each("y", validate_data(self, y=y), len(X))
                validate_data(self, X, skip_check_array=True)
            else:
                X, y = validate_data(self, X, y, dtype=np.float64)
            check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return X, codes

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Each row's most likely class."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
