"""Every way in which the three public APIs differ, but for the case of a name.

Keys are Python's names. An entry for a type covers its members.
"""

# For C programs, which have no slices to drive, array layouts to describe or typed op methods.
NOT_IN_PYTHON = {"hr_model_load_parameters", "hr_model_load_parameters_file", "hr_tensor_borrow"}
NOT_IN_PYTHON |= {"hr_set_thread_cancel_flag"}  # Ctrl-C has a flag of its own.
NOT_IN_PYTHON |= {"hr_total_bytes_in_use"}  # It is for a collector.
NOT_IN_PYTHON |= {"hr_model_summary"}  # hr_model_describe gives the same.
NOT_IN_CSHARP = {"hr_graph_apply_with_parameters"}  # It is for converters, such as from_torch.
NOT_IN_CSHARP |= {"hr_set_thread_interrupt"}  # A token needs only the flag.
NOT_IN_EITHER = {"hr_model_profile", "hr_op_signatures", "hr_trainer_evaluate", "hr_trainer_fit"}
NOT_IN_EITHER |= {"hr_model_evaluate", "hr_trainer_begin_fit", "hr_trainer_fit_with_options"}
NOT_IN_EITHER |= {"hr_get_thread_interrupt"}
NOT_IN_EITHER |= {"hr_model_create", "hr_model_load", "hr_model_load_bytes"}

RENAMED = {
    # C# has no free functions.
    "add_library_directory": "Runtime.AddLibraryDirectory",
    "asarray": "Tensor.Borrow",
    "available_isas": "Runtime.AvailableIsas",
    "cuda_unavailable_reason": "Runtime.CudaUnavailableReason",
    "device_stream": "Runtime.DeviceStream",
    "devices": "Runtime.Devices",
    "empty_cache": "Runtime.EmptyCache",
    "from_dlpack": "Tensor.FromDLPack",
    "get_num_threads": "Runtime.NumThreads",
    "isa": "Runtime.Isa",
    "load": "Model.Load",
    "log_scalar": "TensorBoard.LogScalar",
    "memory_stats": "Runtime.MemoryStats",
    "mpi": "Group.Mpi",
    "read_idx": "Tensor.ReadIdx",
    "read_npy": "Tensor.ReadNpy",
    "read_safetensors": "Tensor.ReadSafetensors",
    "set_num_threads": "Runtime.NumThreads",
    "synchronize": "Runtime.Synchronize",
    "write_safetensors": "Tensor.WriteSafetensors",
    "zeros": "Tensor.Zeros",
    "__version__": "Runtime.Version",
    # System has the plain names.
    "Error": "HeadraceException",
    "FormatError": "DataFormatException",
    "OutOfMemoryError": "OutOfNativeMemoryException",
    "Stream": "CtfStream",
    # Each follows its own platform's convention.
    "Collectives": "ICollectives",
    "DeviceCollectives": "IDeviceCollectives",
    "FeederStats.copy_seconds": "FeederStats.CopyTime",
    "FeederStats.gather_seconds": "FeederStats.GatherTime",
    "FeederStats.wait_seconds": "FeederStats.WaitTime",
    "TrainingProgress.seconds": "TrainingProgress.Elapsed",
    "Prediction.outputs": "Prediction.Written",
    "Tensor.nbytes": "Tensor.ByteLength",
    "Tensor.ndim": "Tensor.Rank",
    "Tensor.numpy": "Tensor.Lease",
    "Tensor.pinned": "Tensor.IsPinned",
    "Tensor.read_only": "Tensor.IsReadOnly",
    "Tensor.size": "Tensor.Length",
    "Tensor.tolist": "Tensor.ToArray",
    "Tensor.__dlpack__": "Tensor.ToDLPack",
    "Tensor.__getitem__": "Tensor.At",
    "Value.ndim": "Value.Rank",
    "Value.__getitem__": "Value.Item",
    "Feeder.__iter__": "Feeder.GetEnumerator",
    "Feeder.__len__": "Feeder.Count",
    "ArraySource.__len__": "ArraySource.RowCount",
    "CtfSource.__len__": "CtfSource.RowCount",
    "IndexedSource.__len__": "IndexedSource.RowCount",
    "Subset.__len__": "Subset.RowCount",
    "WindowSource.__len__": "WindowSource.RowCount",
    "Adam.betas": "Adam.Beta1",
    "AdamW.betas": "AdamW.Beta1",
}

ONLY_IN_PYTHON = {
    *("DeviceCollectives.all_reduce", "DeviceCollectives.broadcast"),  # ICollectives lists them.
    "ArgumentTypeError",  # The compiler finds these.
    "DLPackError",  # The protocol asks for a BufferError.
    "FrameSource",  # ArraySource.AddColumn and AddColumns read a DataTable.
    "ImageFolderSource",  # Glue to Pillow.
    *("from_torch", "to_torch"),  # Glue to PyTorch.
    "Sequences",  # The arguments of ArraySource.AddSequences.
    "networks.download",  # Glue to huggingface_hub.
}

ONLY_IN_CSHARP = {
    # Types for what Python writes as a tuple, a dict, a string or a numpy array.
    *("Dimension", "DType", "FeederState", "FillSlot", "Operand", "Padding", "PerAxis"),
    *("Activation", "Algorithm", "HostBuffer", "PadMode", "Reduction", "Subscript"),
    *("TensorSpec", "Adam.Beta2", "AdamW.Beta2", "Optimizer.Lr", "Optimizer.WeightDecay"),
    *("CustomFunction", "CustomGradient", "FillFunction", "FillRowsFunction", "ResultSpec"),
    # Lifetimes, which Python has from counting references.
    *("BatchView", "Enumerator", "TensorLease`1"),
    *("Batch.CopyTo", "Batch.GetScalar", "Batch.GetShape", "Batch.ToArray"),
    # What Python tells by the type of a stream, or does through numpy.
    *("ArraySource.Add", "ArraySource.AddFile", "ArraySource.AddRows", "ArraySource.AddSequences"),
    *("ArraySource.AddColumn", "ArraySource.AddColumns"),
    *("Tensor.Copy", "Tensor.CopyTo", "Tensor.CopyWidened", "Tensor.Scalar"),
    # Null, where Python's source has no len().
    *("Source.RowCount", "FillSource.RowCount", "IterableSource.RowCount"),
    # IReadOnlyDictionary, where Python has Mapping, and tasks.
    *("Batch.ContainsKey", "Batch.Count", "Batch.GetEnumerator", "Batch.Item", "Batch.Keys"),
    *("Batch.TryGetValue", "Batch.Values", "Batch.WaitAsync", "Tensor.WaitAsync"),
    *("Model.RunAsync", "Predictor.RunAsync"),
}

# Parameters that differ in name or default, as Python's: C#'s. The rest are still compared.
PARAMETERS = {
    "Adam.new": {"betas": ["Beta1", "Beta2"]},
    "AdamW.new": {"betas": ["Beta1", "Beta2"]},
    "ArraySource.new": {"streams": []},
    "Batch.wait": {"timeout": ["timeout"]},
    "FeederStats.new": {
        "gather_seconds": ["GatherTime"],
        "copy_seconds": ["CopyTime"],
        "wait_seconds": ["WaitTime"],
    },
    "Graph.parameter": {"shape": ["shape"], "value": [], "init": ["init"]},
    # A tuple cannot be a default in C#, so null stands for it.
    "Graph.random_erasing": {"scale": ["scale"], "ratio": ["ratio"]},
    "Graph.random_resized_crop": {"scale": ["scale"], "ratio": ["ratio"]},
    "IterableSource.new": {"make_iterator": ["batches"], "begin_epoch": []},
    # Properties, set in the initializer.
    "LayerProfile.new": {
        "block": [],
        "kernel_size": [],
        "stride": [],
        "groups": [],
        "precision": [],
    },
    "Model.evaluate": {"progress": ["progress"]},
    "Prediction.new": {"outputs": ["Written"]},
    "Tensor.reshape": {"more": []},
    "Tensor.wait": {"timeout": ["timeout"]},
    "Trainer.evaluate": {"progress": ["progress"]},
    "Trainer.fit": {"progress": ["progress"]},
    "Trainer.new": {"on_non_finite": []},  # A property, set in the initializer.
    "Trainer.step": {"outputs": ["outputs"]},
    "TrainingProgress.new": {"seconds": ["Elapsed"]},
    "asarray": {"array": ["values"], "copy": []},
    "from_dlpack": {"producer": ["managed", "versioned"]},
    "mpi": {"timeout": []},  # A property.
    "networks.create": {"image_shape": ["imageShape"]},
}
