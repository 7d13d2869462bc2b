"""The rows of a Parquet file."""

from typing import Any

from command_line.errors import UserError
from data_utils.containers.rows import Records
from data_utils.files import too_large

MAX_GROUP_BYTES = 500_000_000
MAX_GROUP_VALUES = 20_000_000

_BATCH_ROWS = 256


def read_parquet(content: bytes, name: str) -> Records:
    """Each row as a mapping. Its origin is its number from 1."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    number = 0
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        # Repeated strings stay packed in this view, so they can be measured before they are copied.
        leaves = [column.path for column in file.schema]
        packed = pq.ParquetFile(pa.BufferReader(content), read_dictionary=leaves)
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            if sum(group.column(n).num_values for n in range(len(leaves))) > MAX_GROUP_VALUES:
                raise too_large(name, MAX_GROUP_VALUES, "values in a row group")
            if (
                group.total_byte_size > MAX_GROUP_BYTES
                or _unpacked_bytes(packed.read_row_group(index).columns) > MAX_GROUP_BYTES
            ):
                raise too_large(name, MAX_GROUP_BYTES, "unpacked bytes in a row group")
            for batch in file.iter_batches(_BATCH_ROWS, [index]):
                for row in batch.to_pylist():
                    number += 1
                    yield f"{name}:{number}", row
    except (pa.ArrowException, OSError, OverflowError, UnicodeDecodeError) as error:
        raise UserError(f"{name}: cannot read it; truncated or corrupt? ({error})") from None


def _unpacked_bytes(arrays: list[Any]) -> int:
    import pyarrow as pa
    import pyarrow.compute as pc

    size = 0
    for array in arrays:
        if isinstance(array, pa.ChunkedArray):
            size += _unpacked_bytes(array.chunks)
        elif isinstance(array, pa.StructArray):
            size += _unpacked_bytes(array.flatten())
        elif isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
            size += _unpacked_bytes([array.values])
        elif isinstance(array, pa.DictionaryArray):
            lengths = pc.binary_length(array.dictionary.cast(pa.large_string()))
            size += pc.sum(lengths.take(array.indices)).as_py() or 0
        else:
            size += array.nbytes
    return size
