"""Labelled scans whose ids and subjects are known before any of them is read."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from os import PathLike as OsPathLike
from pathlib import Path
from typing import TypeVar, overload

import attrs

from octframe.api.stages import Progress
from octframe.base.errors import InputError
from octframe.base.files import PathLike
from octframe.base.threads import thread_map
from octframe.data.scan import Example
from octframe.io.dataset import Dataset, load_dataset
from octframe.io.sources import ScanSource
from octframe.tasks.learning import Memo, no_memo

T = TypeVar("T")


@attrs.frozen
class Failure:
    """A scan that could not be read or processed."""

    id: str
    subject: str
    reason: str


@attrs.frozen(eq=False)
class Examples(Sequence[Example]):
    """Some or all examples of a data set, each with an id of its own.

    Attributes:
        path: The data set's file, if it has one.
        change: Is applied to each example when it is read.
    """

    dataset: Sequence[Example]
    path: Path | None
    all_ids: Sequence[str]
    all_subjects: Sequence[str]
    indices: Sequence[int]
    memo: Memo = no_memo
    change: Callable[[Example], Example] | None = None

    @property
    def name(self) -> str:
        """Names it in a message."""
        return str(self.path or "the data set")

    @property
    def ids(self) -> list[str]:
        return [self.all_ids[index] for index in self.indices]

    @property
    def subjects(self) -> list[str]:
        return [self.all_subjects[index] for index in self.indices]

    @property
    def sources(self) -> dict[str, ScanSource]:
        """The files of all scans of the data set, by id. Empty for examples that were made in Python."""
        sources = self.dataset.sources if isinstance(self.dataset, Dataset) else ()
        return dict(zip(self.all_ids, sources, strict=False))

    def files(self) -> list[Path]:
        """All files that the data set is read from."""
        own = (path for source in self.sources.values() for path in (*source.files(), *source.label_files()))
        return [*filter(None, [self.path]), *own]

    def of_subjects(self, subjects: Iterable[str]) -> "Examples":
        """The examples of some subjects."""
        wanted = set(subjects)
        return attrs.evolve(self, indices=[i for i in self.indices if self.all_subjects[i] in wanted])

    def __len__(self) -> int:
        return len(self.indices)

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> "Examples": ...
    def __getitem__(self, index: int | slice) -> "Example | Examples":
        if isinstance(index, slice):
            return attrs.evolve(self, indices=self.indices[index])
        at = self.indices[index]
        key = "example", id(self.dataset), at
        example = self.memo(key, lambda: attrs.evolve(self.dataset[at], id=self.all_ids[at]))
        return self.change(example) if self.change else example

    def each(self, work: Callable[[Example], T], task: str, progress: Progress) -> list[T | Failure]:
        """The answer of `work` for each example, on all cores, or a failure for a scan that is unreadable."""
        done = count(1)

        def attempt(index: int) -> T | Failure:
            example = self._read(index)
            answer = example if isinstance(example, Failure) else work(example)
            progress(task, next(done), len(self))
            return answer

        return thread_map(attempt, range(len(self)))

    def map(self, work: Callable[[Example], T], task: str, progress: Progress) -> list[T]:
        """The same as `each`, but a scan that is unreadable is an error."""
        answers = self.each(work, task, progress)
        for failure in (answer for answer in answers if isinstance(answer, Failure)):
            raise InputError(failure.reason)
        return [answer for answer in answers if not isinstance(answer, Failure)]

    def _read(self, index: int) -> Example | Failure:
        try:
            return self[index]
        except InputError:
            if not isinstance(self.dataset, Dataset):
                raise
            at = self.indices[index]
            try:
                self.dataset.sources[at].read()
            except InputError as error:
                return Failure(self.all_ids[at], self.all_subjects[at], str(error))
            raise  # the scan is sound, so its labels are wrong: a fault of the data set


def load_examples(source: Sequence[Example] | PathLike) -> Examples:
    """The examples of a data set's file, or of a list."""
    path = Path(source) if isinstance(source, str | OsPathLike) else None
    dataset = load_dataset(source) if isinstance(source, str | OsPathLike) else source
    named = [(one.id, one.subject) for one in (dataset.sources if isinstance(dataset, Dataset) else dataset)]
    if not named:
        raise InputError("there is no labelled scan to evaluate on")
    ids, subjects = map(list, zip(*named, strict=True))
    if not all(ids) or len(set(ids)) < len(ids):
        unique = len({*filter(None, ids)}) == len([*filter(None, ids)])
        ids = [id if id and unique else f"{id or 'scan'} {number}" for number, id in enumerate(ids, 1)]
    return Examples(dataset, path, ids, subjects, range(len(ids)))
