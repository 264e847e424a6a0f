namespace Headrace;

/// <summary>
/// The library as a whole. Wherever a device is asked for, it is "cpu", "cuda", "cuda:N" or "auto".
/// </summary>
public static unsafe class Runtime
{
    /// <summary>The native library's version, as "major.minor.patch".</summary>
    public static string Version => TextMarshaller.Read(hr_version());

    /// <summary>The instruction set of the CPU kernels. The variable HEADRACE_ISA overrides the choice.</summary>
    public static string Isa
    {
        get
        {
            byte* isa;
            Check(hr_get_isa(&isa));
            return TextMarshaller.Read(isa);
        }
    }

    /// <summary>The instruction sets that this machine can run, best first.</summary>
    public static IReadOnlyList<string> AvailableIsas => TextMarshaller.Read(hr_available_isas()).Split(' ');

    /// <summary>The threads that share CPU work, the calling one included: 1 to 1024.</summary>
    public static int NumThreads
    {
        get
        {
            int count;
            Check(hr_get_num_threads(&count));
            return count;
        }
        set => Check(hr_set_num_threads(value));
    }

    /// <summary>Why there is no CUDA device and what to do about it, or null if there is one.</summary>
    public static string? CudaUnavailableReason
    {
        get
        {
            byte* reason;
            Check(hr_cuda_unavailable_reason(&reason));
            return *reason == 0 ? null : TextMarshaller.Read(reason);
        }
    }

    /// <summary>The devices that can be used.</summary>
    /// <returns>"cpu", then "cuda:0" and so on.</returns>
    public static IReadOnlyList<string> Devices()
    {
        int count;
        Check(hr_device_count(&count));
        var names = new string[count];
        for (int i = 0; i < count; i++)
        {
            byte* name;
            Check(hr_device_name(i, &name));
            names[i] = TextMarshaller.Read(name);
        }
        return names;
    }

    /// <summary>Waits for all the work queued on a device.</summary>
    /// <param name="device">"cpu", "cuda", "cuda:N" or "auto".</param>
    /// <exception cref="InvalidArgumentException">The device's name is unknown.</exception>
    /// <exception cref="DeviceException">The device is unavailable, or has failed.</exception>
    public static void Synchronize(string device = "cpu") => Check(hr_device_synchronize(device));

    /// <summary>The stream on which a device computes.</summary>
    /// <param name="device">"cpu", "cuda", "cuda:N" or "auto".</param>
    /// <returns>A <c>cudaStream_t</c>, or 0 for the CPU.</returns>
    /// <exception cref="InvalidArgumentException">The device's name is unknown.</exception>
    /// <exception cref="DeviceException">The device is unavailable.</exception>
    public static nint DeviceStream(string device = "cpu")
    {
        long stream;
        Check(hr_device_stream(device, &stream));
        return (nint)stream;
    }

    /// <summary>How much of a device's memory Headrace holds.</summary>
    /// <param name="device">"cpu", "cuda", "cuda:N" or "auto".</param>
    /// <returns>The bytes in use and in the cache, and the number of allocations.</returns>
    /// <exception cref="InvalidArgumentException">The device's name is unknown.</exception>
    /// <exception cref="DeviceException">The device is unavailable.</exception>
    public static MemoryStats MemoryStats(string device = "cpu")
    {
        var stats = new hr_memory_stats { struct_size = (ulong)sizeof(hr_memory_stats) };
        Check(hr_device_memory_stats(device, &stats));
        return new MemoryStats(stats.bytes_in_use, stats.bytes_cached, stats.system_allocations);
    }

    /// <summary>Gives a device's cached memory back to the system.</summary>
    /// <param name="device">"cpu", "cuda", "cuda:N" or "auto".</param>
    /// <exception cref="InvalidArgumentException">The device's name is unknown.</exception>
    /// <exception cref="DeviceException">The device is unavailable.</exception>
    public static void EmptyCache(string device = "cpu") => Check(hr_device_empty_cache(device));

    /// <summary>Adds a folder in which libraries loaded at first use (cuBLAS, MPI) are looked for first.</summary>
    /// <param name="path">The folder.</param>
    public static void AddLibraryDirectory(string path) => Check(hr_add_library_directory(path));
}

/// <summary>The memory that Headrace holds on one device.</summary>
/// <param name="BytesInUse">Held by tensors, arenas and feeders.</param>
/// <param name="BytesCached">Free, and kept for reuse.</param>
/// <param name="SystemAllocations">How often the system or the driver has been asked for memory.</param>
public readonly record struct MemoryStats(long BytesInUse, long BytesCached, long SystemAllocations);
