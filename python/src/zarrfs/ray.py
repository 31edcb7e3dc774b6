"""Zarr arrays as Ray Datasets, and back."""

import functools
import itertools
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Unpack, cast

import numpy as np
import pyarrow as pa
import ray
from ray.data import DataContext, Dataset, Datasource, ReadTask
from ray.data.block import Block, BlockAccessor, BlockMetadata
from ray.data.extensions import ArrowPythonObjectArray, ArrowVariableShapedTensorType
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from zarrfs import _convert
from zarrfs._layout import Key, Piece, Stack, has_nulls, merge_surveys, survey_pieces
from zarrfs._program import ZarrfsError
from zarrfs._reading import Description, Follow, Select, Shapes, Slices, Source, Task, column_name, row_count
from zarrfs._storage import LOCAL, Location, StorageOptions
from zarrfs._writing import NewArray, Target
from zarrfs.numpy import Array, decode

__all__ = ["ZarrDatasource", "convert", "read_zarr", "write_zarr"]

# The program has retried each request already. These are for what outlasts that, such as its being killed.
RETRIES = {"max_retries": 3, "retry_exceptions": [ZarrfsError]}
LARGEST_BLOCK = 1 << 30


class ZarrDatasource(Datasource):
    """The rows of `zarrfs rows`. Its arguments are those of `read_zarr`."""

    def __init__(
        self,
        source: Location,
        *,
        arrays: str | Sequence[str] | None = None,
        chunks: Shapes = None,
        slices: Slices = None,
        select: Select = None,
        concat: str | None = None,
        revision: str | None = None,
        follow: Follow = None,
        align: bool = False,
        overlap: int = 0,
        limit: int | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._source = Source.of(
            source,
            storage_options,
            arrays,
            overlap,
            concat,
            follow,
            revision,
            chunks=chunks,
            slice=slices,
            select=select,
            align=align,
        )
        self._limit, self._is_local = limit, _is_local(source)
        plan = self._source.plan(1, limit)
        self._bytes: int = plan["bytes"]
        self._mixed = not align and len(set(map(_kind, plan["arrays"]))) > 1
        self._tasks: dict[tuple[int, int | None], list[Task]] = {}  # Ray asks several times

    @property
    def supports_distributed_reads(self) -> bool:
        return not self._is_local

    def estimate_inmemory_data_size(self) -> int:
        return self._bytes

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: Any = None
    ) -> list[ReadTask]:
        limit = min((n for n in (self._limit, per_task_row_limit) if n is not None), default=None)
        return [
            ReadTask(
                functools.partial(_read, self._source, task, self._mixed),
                BlockMetadata(num_rows=task["rows"], size_bytes=task["bytes"], input_files=None, exec_stats=None),
            )
            for task in self._planned(parallelism, limit)
        ]

    def _planned(self, count: int, limit: int | None) -> list[Task]:
        if (count, limit) not in self._tasks:
            tasks = [part for task in self._source.plan(max(count, 1), limit)["tasks"] for part in _by_kind(task)]
            self._tasks[count, limit] = self._tasks[len(tasks), limit] = tasks
        return self._tasks[count, limit]

    def _dataset(self, read_args: dict[str, Any]) -> Dataset:
        """Makes each task one block. Ray would cut shards up to get more blocks, and a write must then shuffle."""
        usual = DataContext.get_current().target_max_block_size
        count = read_args.get("override_num_blocks") or max(_default_tasks(), self._bytes // (usual or LARGEST_BLOCK))
        tasks = self._planned(count, self._limit)
        read_args = {"override_num_blocks": max(len(tasks), 1), **read_args}
        dataset: Dataset = ray.data.read_datasource(self, **read_args)
        if usual and tasks:
            largest = max(task["bytes"] + 256 * task["rows"] for task in tasks)
            dataset.context.target_max_block_size = max(usual, min(largest, LARGEST_BLOCK))
        return dataset


def read_zarr(
    source: Location,
    *,
    arrays: str | Sequence[str] | None = None,
    chunks: Shapes = None,
    slices: Slices = None,
    select: Select = None,
    concat: str | None = None,
    revision: str | None = None,
    follow: Follow = None,
    align: bool = False,
    overlap: int = 0,
    limit: int | None = None,
    storage_options: StorageOptions = None,
    **read_args: Any,
) -> Dataset:
    """Returns a row for each chunk or, with `align`, for each chunk along axis 0 of all arrays together.

    `slices` cuts by index, and `select` by coordinate values with both ends included. With `concat`, the source is a
    pattern or a directory of stores, which are joined along that dimension. `revision` chooses the commit of an
    Icechunk repository, and `follow` says where references may lead.

    The values are read-only NumPy arrays. Other keywords go to `ray.data.read_datasource`.
    """
    remote_args = {**RETRIES, **read_args.pop("ray_remote_args", {})}
    options: dict[str, Any] = {
        "arrays": arrays,
        "chunks": chunks,
        "slices": slices,
        "select": select,
        "concat": concat,
        "revision": revision,
        "follow": follow,
        "align": align,
        "overlap": overlap,
    }

    def read(*limits: int | None) -> Dataset:
        least = min((n for n in limits if n is not None), default=None)
        datasource = ZarrDatasource(source, limit=least, storage_options=storage_options, **options)
        return datasource._dataset({**read_args, "ray_remote_args": dict(remote_args)})

    dataset = read(limit)
    # Ray tells a datasource of a limit only if some other operation stands between the two.
    dataset.limit = lambda limit, outer=limit: read(limit, outer).limit(limit)  # type: ignore[method-assign, misc]
    return dataset


def _default_tasks() -> int:
    if not ray.is_initialized():
        ray.init()
    return 4 * max(int(ray.cluster_resources().get("CPU", 1)), 1)


def _is_local(*locations: Location) -> bool:
    return any(os.fspath(location).startswith(LOCAL) for location in locations)


def _remote_args(*locations: Location) -> dict[str, Any]:
    if not _is_local(*locations):
        return dict(RETRIES)
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return {**RETRIES, "scheduling_strategy": here}


def _kind(array: Description) -> tuple[str, int]:
    return array["dtype"], len(array["shape"])


def _by_kind(task: Task) -> Iterator[Task]:
    """Splits a task where type or rank changes, since Ray's row functions give a block's tensors one of each."""
    if task.get("align"):
        yield task
        return
    skip, left = task["skip"], task["rows"]
    for _, group in itertools.groupby(task["arrays"], _kind):
        arrays = list(group)
        if rows := min(sum(map(row_count, arrays)) - skip, left):
            yield {**task, "arrays": arrays, "skip": skip, "rows": rows, "bytes": task["bytes"] * rows // task["rows"]}
        skip, left = 0, left - rows


def _read(source: Source, task: Task, mixed: bool) -> Iterator[pa.Table]:
    for batch in source.read(task):
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        if task.get("align"):
            for array in task["arrays"]:
                name, length = column_name(array), array["shape"][0]
                starts, reach = columns["t_start"].to_pylist(), array["chunks"][0] + task.get("overlap", 0)
                shapes = [[min(reach, length - start), *array["shape"][1:]] for start in starts]
                columns[name] = _tensors(columns[name], array["dtype"], shapes, mixed)
        else:
            columns["chunk"] = _tensors(
                columns["chunk"], columns["dtype"][0].as_py(), columns["shape"].to_pylist(), mixed
            )
        yield pa.table(columns)


def _tensors(column: pa.BinaryArray, dtype: str, shapes: list[list[int]], mixed: bool) -> pa.ExtensionArray:
    """Makes a tensor column without a copy, or else one of pickled arrays, which can differ in anything."""
    _, offsets, data = column.buffers()
    if mixed or not shapes[0] or not all(shapes[0]) or not dtype.startswith(("int", "uint", "float")):
        chunks = (memoryview(value.as_buffer()) for value in column)
        return ArrowPythonObjectArray.from_objects([decode(next(chunks), dtype, shape) for shape in shapes])
    starts = np.frombuffer(offsets, np.int32, len(column) + 1).astype(np.int64) // np.dtype(dtype).itemsize
    values = pa.Array.from_buffers(pa.from_numpy_dtype(np.dtype(dtype)), int(starts[-1]), [None, data])
    storage = pa.StructArray.from_arrays([pa.LargeListArray.from_arrays(starts, values), shapes], ["data", "shape"])
    return ArrowVariableShapedTensorType(values.type, len(shapes[0])).wrap_array(storage)


def write_zarr(
    dataset: Dataset,
    dest: Location,
    *,
    column: str | None = None,
    concatenate: bool = False,
    array: str | None = None,
    start: int | None = None,
    create: bool = True,
    storage_options: StorageOptions = None,
    **new: Unpack[NewArray],
) -> None:
    """Stores a dataset in arrays that exist, or that are made as the other keywords say.

    Without `column`, the rows are those of the long form, and go where their `chunk_slices` say. With it, that
    column's values are stacked along axis 0 in the dataset's order, from `start`; `concatenate` says that each value
    is several rows. `array` is the path in `dest`, if it is not the root or the rows' own.
    With `create=False` the arrays must exist, and the long form is then streamed instead of materialized.
    """
    target, remote_args = Target.of(dest, storage_options), _remote_args(dest)
    array = array and array.strip("/")
    if column is None and (concatenate or start is not None):
        raise ValueError("concatenate and start need a column, since other rows say themselves where they go")
    if not create:
        target.find(array)
    if column is None:
        leftovers = _store_chunks(dataset, target, array, new if create else None, remote_args)
    else:
        values = functools.partial(_values, column=column, concatenate=concatenate)
        leftovers = _store_stack(dataset, target, values, array or "", start, new, remote_args)
    if leftovers.count():
        # Sorting leaves equal keys in one block.
        _map_blocks(leftovers.sort("key"), functools.partial(_store_leftovers, target), remote_args)
    target.finish()


def _map_blocks(dataset: Dataset, function: Callable[[Any], Any], remote_args: dict[str, Any]) -> Dataset:
    def write_zarr(block: pa.Table) -> Any:  # Ray shows the name
        return function(block)

    mapped = dataset.map_batches(write_zarr, batch_size=None, batch_format=None, zero_copy_batch=True, **remote_args)
    return cast(Dataset, mapped.materialize())


def _blocks(dataset: Dataset) -> list[Any]:
    return [block for bundle in dataset.iter_internal_ref_bundles() for block in bundle.block_refs]


def _call_all(function: Callable[..., Any], arguments: Iterable[Sequence[Any]], **remote_args: Any) -> list[Any]:
    remote = ray.remote(**remote_args)(lambda *each: function(*each))
    return [remote.remote(*each) for each in arguments]


def _store_chunks(
    dataset: Dataset, target: Target, array: str | None, new: NewArray | None, remote_args: dict[str, Any]
) -> Dataset:
    if new is not None:
        dataset = dataset.materialize()
        surveys = _call_all(lambda block: survey_pieces(_pieces(block, array)), zip(_blocks(dataset)), **RETRIES)
        target.begin(merge_surveys(itertools.chain(*ray.get(surveys))), new)
    return _map_blocks(dataset, lambda block: _as_table(target.store_whole_objects(_pieces(block, array))), remote_args)


def _store_stack(
    dataset: Dataset,
    target: Target,
    values: Callable[[Block], list[Array]],
    array: str,
    start: int | None,
    new: NewArray,
    remote_args: dict[str, Any],
) -> Dataset:
    dataset = Dataset.copy(dataset, _deep_copy=True)
    dataset.context.execution_options.preserve_order = True
    blocks = _blocks(dataset.materialize())
    stack = Stack.join(ray.get(_call_all(lambda block: Stack.of(values(block)), zip(blocks), **RETRIES)))
    ranges = target.begin_stack(stack, array, start, new)
    all_rows = range(ranges[0].start, ranges[-1].stop)
    tables = _call_all(
        lambda block, rows: _as_table(target.store_whole_bands(values(block), rows, all_rows)),
        [(block, rows) for block, rows in zip(blocks, ranges, strict=True) if rows],
        **remote_args,
    )
    return ray.data.from_arrow_refs(tables)


def _pieces(block: Block, array: str | None) -> Iterator[Piece]:
    accessor: Any = BlockAccessor.for_block(block)
    if accessor.num_rows() and not {"chunk", "chunk_slices"} <= set(accessor.column_names()):
        raise ValueError("these rows have no chunk and chunk_slices, so say with column= which values to stack")
    return (Piece.of(row, array) for row in accessor.iter_rows(public_row_format=True))


def _values(block: Block, column: str, concatenate: bool) -> list[Array]:
    accessor = BlockAccessor.for_block(block)
    if not accessor.num_rows():
        return []
    if isinstance(block, pa.Table) and column in block.column_names and has_nulls(block[column]):
        raise ValueError(f"the column {column!r} has nulls, which an array cannot hold; fill or filter them")
    values: Any = accessor.to_numpy(column)
    if concatenate:
        return [np.asarray(value) for value in values]
    return [np.stack(list(values)) if values.dtype == object and np.ndim(values[0]) else values]


def _as_table(leftovers: Iterable[tuple[Key, Piece]]) -> pa.Table:
    rows = [{"key": repr(key), "piece": pickle.dumps(piece)} for key, piece in leftovers]
    return pa.Table.from_pylist(rows, pa.schema({"key": pa.string(), "piece": pa.large_binary()}))


def _store_leftovers(target: Target, block: pa.Table) -> pa.Table:
    return pa.table({"pieces": [target.store(pickle.loads(piece.as_buffer()) for piece in block["piece"])]})


def convert(
    source: Location,
    dest: Location,
    *,
    parts: int | None = None,
    storage_options: StorageOptions = None,
    ray_remote_args: dict[str, Any] | None = None,
    **options: Any,
) -> None:
    """Runs `zarrfs convert` across the cluster, by default in four parts for each CPU.

    Other keywords are its flags, as in `chunks=(64, 64, 64)` or `overwrite=True`.
    """

    def run_all(run_part: Callable[[int], None], count: int) -> None:
        ray.get(_call_all(run_part, zip(range(count)), **{**_remote_args(source, dest), **(ray_remote_args or {})}))

    _convert.convert(source, dest, _default_tasks() if parts is None else parts, storage_options, options, run_all)
