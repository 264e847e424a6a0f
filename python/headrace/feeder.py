"""The feeder: batches made ahead on a native thread."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from . import _arguments as arguments
from ._arguments import DTypeLike
from ._arrays import host_array
from ._calls import WAIT_SLICE_MS, Native, check, create, error_for, get_int, get_struct, to_record
from ._interpreter import end_daemon_thread_if_exiting
from ._library import CData, ffi, lib, new_struct
from .batch import Batch
from .errors import (
    ArgumentTypeError,
    DTypeError,
    InvalidArgumentError,
    ShapeError,
    UnknownNameError,
)
from .sources.source import Reader, Source

_STATE_FIELDS = {
    "seed": arguments.uint64,
    "epoch": arguments.int64,
    "batches": arguments.int64,
    "fingerprint": arguments.uint64,
}


@dataclass(frozen=True)
class Conversion:
    """Converts a stream as a `Feeder` makes batches, to `value * scale + offset`."""

    dtype: DTypeLike | None = None
    """The dtype in the batch.

    The default is float32 if there is a scale or an offset or the stream is float64, and otherwise
    the stream's own dtype.
    """
    scale: float = 1.0
    """The factor that each value is multiplied by."""
    offset: float = 0.0
    """The number that is added after scaling."""


@dataclass(frozen=True)
class FeederStats:
    """The totals since a feeder was created, from `Feeder.stats`."""

    batches: int
    """The number of batches."""
    rows: int
    """The number of rows in those batches."""
    bytes: int
    """The size of those batches in bytes."""
    gather_seconds: float
    """The time spent reading the source into host buffers."""
    copy_seconds: float
    """The time of the finished copies to the device, by the device's clock."""
    wait_seconds: float
    """The time that the consumer waited for batches. If it is large, the feeder is too slow."""


class Feeder(Native):
    """Prefetches batches from a source and moves them to a device. Each `for` loop is one epoch.

    Args:
        source: Where the rows come from.
        batch_size: The number of rows in a batch, on each rank.
        shuffle: Whether to permute the rows. The order depends only on `seed` and the epoch.
        seed: The seed of the order, from 0 to `2**64 - 1`.
        device: Where batches are delivered.
        prefetch: How many batches are made ahead.
        drop_last: Whether to leave out a short last batch.
        rank: Which of the `world_size` shards to read.
        world_size: The number of shards.
        pad_shards: Whether to repeat rows so that all ranks take equally many steps.
        max_tokens: A limit on a batch's rows times the length of its longest sequence. A sequence
            that is longer than the limit gets a batch of its own.
        bucket_batches: Sorts the rows of this many batches at a time by length, so that each batch
            has sequences of similar lengths.
        chunk_length: Reads the rows as one long sequence, cut into `batch_size` equal parts. A
            batch has the shape (batch_size, chunk_length, ...), and each of its rows continues the
            same row of the previous batch.
        convert: A `Conversion` for each stream that needs one. A float64 stream that has none
            becomes float32.
        weights: A sampling weight for each row. Each epoch then draws its rows at random, with
            probabilities in proportion to the weights, whatever `shuffle` is.
        num_samples: The number of rows that an epoch draws by `weights`, on all ranks together. The
            default is as many as the source has.
        replacement: Whether an epoch may draw a row more than once.
    """

    __slots__ = ("_description", "_reader")

    def __init__(
        self,
        source: Source,
        batch_size: int = 64,
        shuffle: bool = False,
        seed: int = 0,
        device: str = "cpu",
        prefetch: int = 2,
        drop_last: bool = False,
        rank: int = 0,
        world_size: int = 1,
        pad_shards: bool = True,
        *,
        max_tokens: int | None = None,
        bucket_batches: int | None = None,
        chunk_length: int | None = None,
        convert: Mapping[str, Conversion] | None = None,
        weights: object = None,
        num_samples: int | None = None,
        replacement: bool = True,
    ) -> None:
        if not isinstance(source, Source):
            raise arguments.wrong_type("source", "a Source, such as an ArraySource", source)
        conversions = {} if convert is None else arguments.mapping(convert, "convert")
        fields = [_conversion(*conversion) for conversion in conversions.items()]
        options = ffi.new("hr_feeder_options*")
        lib.hr_feeder_options_init(options, ffi.sizeof("hr_feeder_options"))
        options.batch_size = arguments.int64(batch_size, "batch_size")
        options.shuffle = arguments.flag(shuffle, "shuffle")
        options.seed = arguments.uint64(seed, "seed")
        options.device = _device = arguments.text(device, "device")
        options.prefetch = arguments.int32(prefetch, "prefetch")
        options.drop_last = arguments.flag(drop_last, "drop_last")
        options.rank = arguments.int32(rank, "rank")
        options.world_size = arguments.int32(world_size, "world_size")
        options.pad_shards = arguments.flag(pad_shards, "pad_shards")
        options.max_tokens = _positive_or_off(max_tokens, "max_tokens")
        options.bucket_batches = _positive_or_off(bucket_batches, "bucket_batches")
        options.chunk_length = _positive_or_off(chunk_length, "chunk_length")
        options.conversions = table = ffi.new("hr_conversion[]", fields)
        options.conversion_count = len(table)
        if weights is not None:
            options.weights = row_weights = _weights(weights)
            options.weight_count = len(row_weights)
        options.num_samples = _positive_or_off(num_samples, "num_samples")
        options.replacement = arguments.flag(replacement, "replacement")
        opened, self._reader = source._open()
        self._handle = create("hr_feeder", lib.hr_feeder_create, opened, options)
        # Kept as text, since a closed feeder holds nothing of its source.
        self._description = f"{source!r}, {_describe(options)}, device={device!r}"

    def __iter__(self) -> Iterator[Batch]:
        """Starts the next epoch, or resumes a restored one, and abandons any that is under way."""
        return self._batches(get_int(lib.hr_feeder_begin_epoch, self._handle))

    def _batches(self, ticket: int) -> Iterator[Batch]:
        # A step leaves the caches cold, so all that can be looked up before the loop is.
        handle, out = self._handle, ffi.new("hr_tensor_map**")
        next_batch, release = lib.hr_feeder_next, lib.hr_tensor_map_release
        own, new = ffi.gc, object.__new__
        while True:
            if status := next_batch(handle, ticket, WAIT_SLICE_MS, out):
                if status != lib.HR_TIMEOUT:
                    self._check(status)
            elif delivered := out[0]:
                batch = new(Batch)
                batch._handle = own(delivered, release)
                yield batch
                del batch  # Its slot is free as soon as the consumer lets go.
            else:
                return

    def _check(self, status: int) -> None:
        """Like `check`, but raises what the source's own code raised."""
        if status == lib.HR_ERROR_CALLBACK and self._reader.errors:
            raise self._reader.errors.pop()
        if status:
            end_daemon_thread_if_exiting()
            raise error_for(status)

    def _batch_count(self) -> int | None:
        count = get_int(lib.hr_feeder_batch_count, self._handle)
        return count if count >= 0 else None

    def __len__(self) -> int:
        """The number of batches in the current epoch, or in the next one if none is under way."""
        count = self._batch_count()
        if count is None:  # It must be a TypeError, or list(feeder) would fail too.
            raise ArgumentTypeError("this feeder has no len(): its source cannot tell its length")
        return count

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"Feeder({self._description})"

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch that the next iteration starts."""
        check(lib.hr_feeder_set_epoch(self._handle, arguments.int64(epoch, "epoch")))

    def state_dict(self) -> dict[str, int]:
        """Returns the position after the batches delivered so far, as plain integers."""
        state = get_struct("hr_feeder_state", lib.hr_feeder_get_state, self._handle)
        return {name: getattr(state, name) for name in _STATE_FIELDS}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Makes the next iteration resume from `state_dict()` of a feeder with the same options."""
        given = arguments.mapping(state, "state")
        if missing := [name for name in _STATE_FIELDS if name not in given]:
            raise UnknownNameError(f"this is not a feeder's state: it lacks {missing}")
        fields = {name: read(given[name], name) for name, read in _STATE_FIELDS.items()}
        check(lib.hr_feeder_set_state(self._handle, new_struct("hr_feeder_state", **fields)))

    def stats(self) -> FeederStats:
        """Returns counts and timings, which tell whether the feeder keeps up with its consumer."""
        stats = get_struct("hr_feeder_stats", lib.hr_feeder_get_stats, self._handle)
        return to_record(FeederStats, stats)

    def close(self) -> None:
        """Stops the feeder's thread and releases the source. Delivered batches stay valid."""
        check(lib.hr_feeder_close(self._handle))
        self._reader = Reader()

    def __enter__(self) -> Feeder:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _positive_or_off(value: int | None, what: str) -> int:
    """C has 0 for "off", where Python has None."""
    if value is None:
        return 0
    number = arguments.int64(value, what)
    if number <= 0:
        raise InvalidArgumentError(f"{what} must be positive or None, not {number}")
    return number


def _weights(given: object) -> CData:
    weights = host_array(given, "weights")
    if weights.ndim != 1:
        raise ShapeError(f"weights must have one number for each row, not shape {weights.shape}")
    if weights.dtype.kind not in "biuf":
        raise DTypeError(f"weights must be numbers, not {weights.dtype}")
    return ffi.from_buffer("double[]", np.require(weights, np.float64, ["C", "A"]))


def _describe(options: CData) -> str:
    """The batch size, and the other options that are in use."""
    numbers = ("batch_size", "seed", "max_tokens", "bucket_batches", "chunk_length", "num_samples")
    parts = [f"{name}={getattr(options, name)}" for name in numbers if getattr(options, name)]
    parts += [f"{name}=True" for name in ("shuffle", "drop_last") if getattr(options, name)]
    if options.weight_count:
        parts.append(f"weights=..., replacement={bool(options.replacement)}")
    if options.world_size > 1:
        parts.append(f"rank={options.rank}, world_size={options.world_size}")
    return ", ".join(parts)


def _conversion(stream: object, declared: object) -> dict[str, object]:
    convert = arguments.instance(declared, Conversion, f"the conversion of {stream!r}")
    return {
        "struct_size": ffi.sizeof("hr_conversion"),
        "stream": arguments.text(stream, "a stream's name"),
        "dtype": 0 if convert.dtype is None else arguments.dtype_code(convert.dtype),
        "scale": arguments.real(convert.scale, "scale"),
        "offset": arguments.real(convert.offset, "offset"),
    }
