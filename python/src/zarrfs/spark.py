"""Zarr arrays as Spark DataFrames and RDDs, and back."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.mllib.linalg import DenseVector, Vector
from pyspark.sql import DataFrame, SparkSession, types
from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition
from pyspark.sql.pandas.types import from_arrow_schema

from zarrfs import _convert
from zarrfs._layout import Key, Piece, Stack, merge_surveys, survey_pieces
from zarrfs._reading import LONG_FORM, Follow, Select, Slices, Source, Task, column_name
from zarrfs._storage import Location, StorageOptions
from zarrfs._writing import NewArray, Target
from zarrfs.numpy import Array, decode

__all__ = [
    "ZarrDataSource",
    "convert",
    "read_blocks",
    "read_vectors",
    "register",
    "write_blocks",
    "write_vectors",
    "write_zarr",
]

PARTITION_BYTES = 128 << 20
LEAST_PARTITIONS = 16
BLOCK_BYTES = 4 << 20
OPTIONS = (
    "path",
    "arrays",
    "chunks",
    "slices",
    "select",
    "concat",
    "revision",
    "follow",
    "align",
    "overlap",
    "limit",
    "partitions",
    "storage_options",
)
COLUMN_TYPES: dict[type, str] = {
    types.BooleanType: "bool",
    types.ByteType: "int8",
    types.ShortType: "int16",
    types.IntegerType: "int32",
    types.LongType: "int64",
    types.FloatType: "float32",
    types.DoubleType: "float64",
    types.DateType: "datetime64[D]",
    types.TimestampNTZType: "datetime64[us]",
    types.StringType: "object",
    types.BinaryType: "object",
}


class ZarrDataSource(DataSource):
    """The rows of `zarrfs rows`, as `spark.read.format("zarr")`."""

    @classmethod
    def name(cls) -> str:
        return "zarr"

    def schema(self) -> types.StructType:
        arrays = self._source().plan(1, limit=0)["arrays"]
        if not self._aligned():
            return from_arrow_schema(LONG_FORM)
        schema = types.StructType().add("t_start", types.LongType()).add("t_stop", types.LongType())
        for array in arrays:
            metadata = {"dtype": array["dtype"], "step_shape": array["shape"][1:]}
            schema.add(column_name(array), types.BinaryType(), metadata=metadata)
        return schema

    def reader(self, schema: types.StructType) -> DataSourceReader:
        limit, partitions = (
            int(self.options[name]) if name in self.options else None for name in ("limit", "partitions")
        )
        return _Reader(self._source(), schema.fieldNames(), limit, partitions)

    def _aligned(self) -> bool:
        text = self.options.get("align", "false").lower()
        if text not in ("true", "false"):
            raise ValueError(f"the option align is {text!r}, and must be true or false")
        return text == "true"

    def _parsed(self, name: str) -> Any:
        """Returns an option, which is text, or JSON if it starts with a bracket."""
        text = self.options.get(name)
        if text is None or not text.lstrip().startswith(("[", "{")):
            return text
        try:
            return json.loads(text)
        except ValueError:
            pass  # the error holds the text, which may be secret
        raise ValueError(f"the option {name} is not JSON; pass it through json.dumps")

    def _source(self) -> Source:
        if unknown := set(self.options) - set(OPTIONS):
            raise ValueError(f"there is no option {min(unknown)!r}; the options are {', '.join(OPTIONS)}")
        if "path" not in self.options:
            raise ValueError("give one source to load()")
        arrays = self._parsed("arrays")
        return Source.of(
            self.options["path"],
            self._parsed("storage_options"),
            [name.strip() for name in arrays.split(",")] if isinstance(arrays, str) else arrays,
            int(self.options.get("overlap", 0)),
            concat=self.options.get("concat"),
            revision=self.options.get("revision"),
            follow=self._parsed("follow"),
            chunks=self._parsed("chunks"),
            slice=self._parsed("slices"),
            select=self._parsed("select"),
            align=self._aligned(),
        )


class _Reader(DataSourceReader):
    def __init__(self, source: Source, columns: list[str], limit: int | None, partitions: int | None) -> None:
        self.source, self.columns, self.limit, self.count = source, columns, limit, partitions

    def partitions(self) -> Sequence[InputPartition]:
        return [InputPartition(task) for task in _tasks(self.source, self.count, self.limit) or [None]]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        for batch in self.source.read(partition.value) if partition.value else ():
            yield batch.select(self.columns)


def _tasks(source: Source, count: int | None, limit: int | None = None) -> list[Any]:
    if count is None:
        count = max(source.plan(1, limit)["bytes"] // PARTITION_BYTES, LEAST_PARTITIONS)
    return list(source.plan(count, limit)["tasks"])


def register(spark: SparkSession) -> None:
    """Makes `spark.read.format("zarr")` known to a session."""
    spark.dataSource.register(ZarrDataSource)


def read_blocks(
    spark: SparkSession,
    source: Location,
    array: str | None = None,
    *,
    rows: int | None = None,
    slices: Slices = None,
    select: Select = None,
    concat: str | None = None,
    revision: str | None = None,
    follow: Follow = None,
    partitions: int | None = None,
    storage_options: StorageOptions = None,
) -> RDD[Array]:
    """Returns an array as its blocks of `rows` rows, by default a chunk's, in order."""
    chosen = Source.of(
        source,
        storage_options,
        array,
        chunks=rows,
        slice=slices,
        select=select,
        concat=concat,
        revision=revision,
        follow=follow,
        align=True,
    )
    return _blocks_of(spark, chosen, _only_array(chosen), partitions)


def read_vectors(
    spark: SparkSession,
    source: Location,
    array: str | None = None,
    *,
    slices: Slices = None,
    select: Select = None,
    concat: str | None = None,
    revision: str | None = None,
    follow: Follow = None,
    partitions: int | None = None,
    storage_options: StorageOptions = None,
) -> RDD[Vector]:
    """Returns the rows of a 2-D array as MLlib's vectors, in order."""
    chosen = Source.of(
        source,
        storage_options,
        array,
        slice=slices,
        select=select,
        concat=concat,
        revision=revision,
        follow=follow,
        align=True,
    )
    found = _only_array(chosen)
    if len(found["shape"]) != 2 or not found["dtype"].startswith(("int", "uint", "float", "bool")):
        raise ValueError(f"vectors need a 2-D array of real numbers, not {found['dtype']} of shape {found['shape']}")
    return _blocks_of(spark, chosen, found, partitions).flatMap(lambda block: map(DenseVector, block.astype(float)))


def _only_array(source: Source) -> dict[str, Any]:
    arrays = source.plan(1, limit=0)["arrays"]
    if len(arrays) != 1:
        raise ValueError(f"choose one array of {', '.join(map(column_name, arrays))}")
    return dict(arrays[0])


def _blocks_of(spark: SparkSession, source: Source, array: dict[str, Any], partitions: int | None) -> RDD[Array]:
    def read(task: Task) -> Iterator[Array]:
        for batch in source.read(task):
            for start, stop, data in zip(*batch.columns, strict=True):
                shape = [stop.as_py() - start.as_py(), *array["shape"][1:]]
                yield decode(memoryview(data.as_buffer()), array["dtype"], shape)

    tasks = _tasks(source, partitions)
    return spark.sparkContext.parallelize(tasks, max(len(tasks), 1)).flatMap(read)


def write_zarr(
    frame: DataFrame,
    dest: Location,
    *,
    column: str | None = None,
    array: str | None = None,
    start: int | None = None,
    create: bool = True,
    storage_options: StorageOptions = None,
    **new: Unpack[NewArray],
) -> None:
    """Stores a DataFrame in arrays that exist, or that are made as the other keywords say.

    Without `column`, the rows are those of the long form, and go where their `chunk_slices` say. With it, that
    column is stacked as by `write_blocks`. It holds scalars, lists, vectors, or an array of the wide form.
    With `create=False` the arrays must exist, and the long form is then streamed instead of persisted.
    """
    target, array = Target.of(dest, storage_options), array and array.strip("/")
    if not create:
        target.find(array)
    if column is not None:
        return _store_stack(_column_blocks(frame, column), target, array or "", start, new)
    if start is not None or not {"chunk", "chunk_slices", "dtype"} <= set(frame.columns):
        raise ValueError("only rows with chunk, chunk_slices and dtype can say where they go; others need column=")
    pieces = frame.rdd.map(lambda row: Piece.of(row.asDict(), array))
    with _persisted(pieces, create):
        if create:
            target.begin(merge_surveys(pieces.mapPartitions(survey_pieces).collect()), new)
        _store_leftovers(pieces.mapPartitions(target.store_whole_objects), target)


def write_blocks(
    blocks: RDD[Array],
    dest: Location,
    array: str = "",
    *,
    start: int | None = None,
    storage_options: StorageOptions = None,
    **new: Unpack[NewArray],
) -> None:
    """Stores blocks of any numbers of rows one after the other, from row `start` or as the whole array."""
    _store_stack(blocks.map(np.asarray), Target.of(dest, storage_options), array.strip("/"), start, new)


def write_vectors(
    vectors: RDD[Vector],
    dest: Location,
    array: str = "",
    *,
    start: int | None = None,
    storage_options: StorageOptions = None,
    **new: Unpack[NewArray],
) -> None:
    """Is `write_blocks` for MLlib's vectors, whose values are float64 unless `dtype` says otherwise."""
    blocks = vectors.mapPartitions(lambda rows: _gathered((row.toArray() for row in rows), "float64"))
    write_blocks(blocks, dest, array, start=start, storage_options=storage_options, **new)


def _column_blocks(frame: DataFrame, column: str) -> RDD[Array]:
    field, values = frame.schema[column], frame.select(f"`{column.replace('`', '``')}`").rdd.map(lambda row: row[0])
    if isinstance(field.dataType, types.BinaryType) and "step_shape" in field.metadata:
        dtype, shape = field.metadata["dtype"], [-1, *field.metadata["step_shape"]]
        return values.map(lambda data: decode(data, dtype, shape))
    element = field.dataType
    while isinstance(element, types.ArrayType):
        element = element.elementType
    if element.simpleString() == "vector":
        return values.mapPartitions(lambda rows: _gathered((row.toArray() for row in rows), "float64"))
    if type(element) not in COLUMN_TYPES:
        raise ValueError(f"the column {column!r} holds {element.simpleString()}, which NumPy lacks; cast it first")
    name = COLUMN_TYPES[type(element)]
    return values.mapPartitions(lambda rows: _gathered(map(_without_nulls, rows), name))


def _without_nulls(value: Any) -> Any:
    if value is None or isinstance(value, list) and None in np.array(value, object):
        raise ValueError("the column has nulls, which an array cannot hold; fill or filter them")
    return value


def _gathered(rows: Iterator[Any], dtype: str) -> Iterator[Array]:
    for first in rows:
        more = BLOCK_BYTES // (8 * np.size(first) + 64)
        yield np.array([first, *itertools.islice(rows, more)], dtype)


@contextmanager
def _persisted(rdd: RDD[Any], wanted: bool = True) -> Iterator[None]:
    if wanted:
        rdd.persist(StorageLevel.MEMORY_AND_DISK)
    try:
        yield
    finally:
        rdd.unpersist()


def _store_stack(blocks: RDD[Array], target: Target, array: str, start: int | None, new: NewArray) -> None:
    with _persisted(blocks):
        stack = Stack.join(blocks.mapPartitions(lambda partition: [Stack.of(partition)]).collect())
        ranges = target.begin_stack(stack, array, start, new)
        all_rows = range(ranges[0].start, ranges[-1].stop)

        def store(index: int, partition: Iterable[Array]) -> Iterable[tuple[Key, Piece]]:
            return target.store_whole_bands(partition, ranges[index], all_rows)

        _store_leftovers(blocks.mapPartitionsWithIndex(store), target)


def _store_leftovers(leftovers: RDD[tuple[Key, Piece]], target: Target) -> None:
    with _persisted(leftovers):
        if leftovers.count():  # which is the first round
            by_object = leftovers.partitionBy(leftovers.getNumPartitions())
            by_object.values().mapPartitions(lambda pieces: [target.store(pieces)]).collect()
    target.finish()


def convert(
    spark: SparkSession,
    source: Location,
    dest: Location,
    *,
    parts: int | None = None,
    storage_options: StorageOptions = None,
    **options: Any,
) -> None:
    """Runs `zarrfs convert` across the cluster, by default in four parts for each core.

    Other keywords are its flags, as in `chunks=(64, 64, 64)` or `overwrite=True`.
    """

    def run_all(run_part: Callable[[int], None], count: int) -> None:
        spark.sparkContext.parallelize(range(count), count).foreach(run_part)

    parts = 4 * spark.sparkContext.defaultParallelism if parts is None else parts
    _convert.convert(source, dest, parts, storage_options, options, run_all)
