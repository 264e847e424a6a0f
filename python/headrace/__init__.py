"""Headrace: a small deep-learning runtime.

Build a `Graph`, make a `Model` of it, batch your own memory with a `Feeder`, and train with a
`Trainer`. Each step is one call into the native core.

The public API is the names in `__all__`. The modules that define them are private.
"""

from . import _library, init, networks
from .batch import Batch
from .decoder import Decoder
from .errors import (
    ArgumentTypeError,
    DeviceError,
    DLPackError,
    DTypeError,
    Error,
    FileError,
    FileMissingError,
    FormatError,
    InternalError,
    InvalidArgumentError,
    NonFiniteError,
    OutOfMemoryError,
    OutOfRangeError,
    ShapeError,
    SizeOverflowError,
    StateError,
    UnknownNameError,
)
from .event_log import log_scalar
from .feeder import Conversion, Feeder, FeederStats
from .files import load, read_safetensors, write_safetensors
from .graph import Graph, Value
from .group import Collectives, DeviceCollectives, Group, mpi
from .init import Initializer
from .model import BoundCall, IncompatibleKeys, Model, NodeInfo, NonFiniteReport
from .optimizers import SGD, Adagrad, Adam, AdamW, Optimizer, ParamGroup, RMSprop
from .predictor import Prediction, Predictor
from .profiling import BlockProfile, KindProfile, LayerProfile, Profile, Tracer, WinogradPhases
from .progress import TrainingProgress
from .pytorch import from_torch, to_torch
from .quantization import QuantizationReport, QuantizedLayer
from .runtime import (
    MemoryStats,
    add_library_directory,
    available_isas,
    cuda_unavailable_reason,
    device_stream,
    devices,
    empty_cache,
    get_num_threads,
    isa,
    memory_stats,
    set_num_threads,
    synchronize,
)
from .schedules import (
    ConstantSchedule,
    CosineSchedule,
    LinearSchedule,
    MultiStepSchedule,
    OneCycleSchedule,
    PlateauSchedule,
    Schedule,
    StepSchedule,
)
from .sources import (
    ArraySource,
    CtfSource,
    FillSource,
    FrameSource,
    ImageFolderSource,
    IndexedSource,
    IterableSource,
    Sequences,
    Source,
    Stream,
    Subset,
    WindowSource,
)
from .tensor import Tensor, asarray, from_dlpack, read_idx, read_npy, zeros
from .trainer import Trainer
from .transferer import Transferer
from .value_info import ValueInfo

__version__ = _library.to_str(_library.lib.hr_version())

__all__ = [
    "SGD",
    "Adagrad",
    "Adam",
    "AdamW",
    "ArgumentTypeError",
    "ArraySource",
    "Batch",
    "BlockProfile",
    "BoundCall",
    "Collectives",
    "ConstantSchedule",
    "Conversion",
    "CosineSchedule",
    "CtfSource",
    "DLPackError",
    "DTypeError",
    "Decoder",
    "DeviceCollectives",
    "DeviceError",
    "Error",
    "Feeder",
    "FeederStats",
    "FileError",
    "FileMissingError",
    "FillSource",
    "FormatError",
    "FrameSource",
    "Graph",
    "Group",
    "ImageFolderSource",
    "IncompatibleKeys",
    "IndexedSource",
    "Initializer",
    "InternalError",
    "InvalidArgumentError",
    "IterableSource",
    "KindProfile",
    "LayerProfile",
    "LinearSchedule",
    "MemoryStats",
    "Model",
    "MultiStepSchedule",
    "NodeInfo",
    "NonFiniteError",
    "NonFiniteReport",
    "OneCycleSchedule",
    "Optimizer",
    "OutOfMemoryError",
    "OutOfRangeError",
    "ParamGroup",
    "PlateauSchedule",
    "Prediction",
    "Predictor",
    "Profile",
    "QuantizationReport",
    "QuantizedLayer",
    "RMSprop",
    "Schedule",
    "Sequences",
    "ShapeError",
    "SizeOverflowError",
    "Source",
    "StateError",
    "StepSchedule",
    "Stream",
    "Subset",
    "Tensor",
    "Tracer",
    "Trainer",
    "TrainingProgress",
    "Transferer",
    "UnknownNameError",
    "Value",
    "ValueInfo",
    "WindowSource",
    "WinogradPhases",
    "add_library_directory",
    "asarray",
    "available_isas",
    "cuda_unavailable_reason",
    "device_stream",
    "devices",
    "empty_cache",
    "from_dlpack",
    "from_torch",
    "get_num_threads",
    "init",
    "isa",
    "load",
    "log_scalar",
    "memory_stats",
    "mpi",
    "networks",
    "read_idx",
    "read_npy",
    "read_safetensors",
    "set_num_threads",
    "synchronize",
    "to_torch",
    "write_safetensors",
    "zeros",
]
