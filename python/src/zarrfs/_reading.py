"""Plans and runs `zarrfs rows`, for either engine."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from zarrfs._program import ZarrfsError, run, start
from zarrfs._storage import Location, Storage, StorageOptions, flags, locate

PLAN_VERSION = 1
MOST_TASKS = 100_000  # which a driver can hold
NUMBERS = pa.list_(pa.int64())
LONG_FORM = pa.schema(
    {
        "array": pa.string(),
        "chunk_index": NUMBERS,
        "chunk_slices": pa.list_(NUMBERS),
        "dtype": pa.string(),
        "shape": NUMBERS,
        "chunk": pa.binary(),
    }
)

# These are parts of the JSON that `zarrfs rows --plan` prints.
Plan = dict[str, Any]
Task = dict[str, Any]
Description = dict[str, Any]  # of one array
Shapes = int | str | Sequence[int] | Mapping[str, int | Sequence[int]] | None
Slices = str | Mapping[str | int, slice] | None
Follow = str | Sequence[str] | Mapping[str, Location] | None  # prefixes, or where each is read from
Select = str | Mapping[str, Any] | None  # a slice of coordinate values, or one value, for each dimension


@dataclass(repr=False)  # a URL may hold a secret
class Source:
    """The rows of a source that some options choose."""

    location: str
    selection: list[str]
    storage: Storage
    # These flags say what the source is, and so go to its tasks too.
    joining: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        source: Location,
        storage_options: StorageOptions,
        arrays: str | Sequence[str] | None = None,
        overlap: int = 0,
        concat: str | None = None,
        follow: Follow = None,
        revision: str | None = None,
        **options: Any,
    ) -> "Source":
        if arrays is not None and not isinstance(arrays, str) and not arrays:
            raise ValueError("the list of arrays is empty; leave it out to read them all")
        location = locate(source)
        selection = flags(overlap=overlap or None, **options)
        storage = Storage.of(storage_options, location)
        storage.arguments += flags(follow=follow, revision=revision)
        if concat is None:
            return cls(location, [*flags(array=arrays), *selection], storage)
        return cls(location, selection, storage, flags(concat=concat, array=arrays))  # only those arrays are joined

    def plan(self, tasks: int, limit: int | None = None) -> Plan:
        arguments = [*self.joining, *self.selection, *flags(plan=min(tasks, MOST_TASKS), limit=limit), self.location]
        plan: Plan = json.loads(run("rows", arguments, self.storage))
        if plan["version"] != PLAN_VERSION:
            raise ZarrfsError(f"the zarrfs program makes plans of version {plan['version']}; upgrade this package")
        return plan

    def read(self, task: Task) -> Iterator[pa.RecordBatch]:
        """Yields all of a task's rows, or raises."""
        rows, failure = 0, None
        arguments = [*self.joining, *flags(task=json.dumps(task, ensure_ascii=False)), self.location]
        with start("rows", arguments, self.storage) as process:
            try:
                for batch in pa.ipc.open_stream(process.stdout):
                    rows += batch.num_rows
                    yield batch.replace_schema_metadata()
            except (pa.ArrowException, OSError) as error:
                failure = error
            process.finish()  # its message says more than Arrow's
        if failure or rows != task["rows"]:
            raise ZarrfsError(f"`zarrfs rows` was cut short after {rows} of {task['rows']} rows") from failure


def column_name(array: Description) -> str:
    return str(array["path"] or "array")


def row_count(array: Description) -> int:
    return math.prod(-(-length // chunk) for length, chunk in zip(array["shape"], array["chunks"], strict=True))
