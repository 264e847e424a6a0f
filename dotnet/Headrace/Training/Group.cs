namespace Headrace;

/// <summary>
/// The processes that train one model together. Every rank makes the same calls on the group, and on a trainer that
/// has it, in the same order.
/// </summary>
public sealed unsafe class Group : IDisposable
{
    private readonly GroupHandle handle;
    private readonly GroupCallbacks? callbacks;

    /// <summary>Makes a group over a transport of your own.</summary>
    /// <param name="collectives">The transport.</param>
    /// <param name="rank">This process's number, from 0.</param>
    /// <param name="worldSize">The number of ranks.</param>
    /// <param name="localRank">Its number among those of its machine. Null means <paramref name="rank"/>.</param>
    /// <exception cref="InvalidArgumentException">The number of ranks, or a rank, is out of range.</exception>
    public Group(ICollectives collectives, int rank, int worldSize, int? localRank = null)
    {
        ArgumentNullException.ThrowIfNull(collectives);
        (Rank, WorldSize, LocalRank) = (rank, worldSize, localRank ?? rank);
        callbacks = new GroupCallbacks(collectives);
        handle = callbacks.Create(Rank, WorldSize, LocalRank);
        callbacks.OfferDeviceAllReduce(handle);
    }

    private Group(GroupHandle handle)
    {
        this.handle = handle;
        var info = new hr_group_info { struct_size = (ulong)sizeof(hr_group_info) };
        Check(hr_group_get_info(handle, &info));
        (Rank, WorldSize, LocalRank) = (info.rank, info.world_size, info.local_rank);
    }

    /// <summary>This process's number, from 0.</summary>
    public int Rank { get; }

    /// <summary>The number of ranks.</summary>
    public int WorldSize { get; }

    /// <summary>This process's number among those of its machine.</summary>
    public int LocalRank { get; }

    /// <summary>The GPU that falls to this rank by its local rank, or "cpu" if there is none.</summary>
    public string Device
    {
        get
        {
            byte* name;
            Check(hr_group_device(Handle, &name));
            return TextMarshaller.Read(name);
        }
    }

    /// <summary>
    /// The longest that a wait for the other ranks may last, or null for no limit. After that the call throws
    /// <see cref="StateException"/>, and the group is over. Only <see cref="Mpi"/> can have one.
    /// </summary>
    public TimeSpan? Timeout
    {
        get
        {
            long milliseconds;
            Check(hr_group_get_timeout(Handle, &milliseconds));
            return milliseconds >= 0 ? TimeSpan.FromMilliseconds(milliseconds) : null;
        }
        set => Check(hr_group_set_timeout(Handle, value is TimeSpan limit ? Waiting.Milliseconds(limit) : Waiting.Forever));
    }

    internal GroupHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(nameof(Group)) : handle;

    /// <summary>
    /// Joins the processes that mpiexec started. From here on "cuda" and "auto" mean the rank's own GPU, and the
    /// process has no more threads than its share of the machine's cores.
    /// </summary>
    /// <returns>The group of those ranks, or of this process alone without mpiexec.</returns>
    /// <exception cref="DeviceException">There is no MPI. The message says how to install one.</exception>
    /// <exception cref="StateException">
    /// The program has finalized MPI, or has initialized it without support for threads.
    /// </exception>
    public static Group Mpi()
    {
        Status.Check(hr_group_create_mpi(out GroupHandle handle));
        Cancellation.Watch(handle);
        return new Group(handle);
    }

    /// <summary>Replaces each value with its sum over the ranks.</summary>
    /// <param name="values">This rank's values, and on return the sums. All ranks pass equally many.</param>
    /// <exception cref="InvalidArgumentException">The ranks have passed different numbers of values.</exception>
    /// <exception cref="StateException">
    /// The ranks have made different calls, one has left, or the wait has timed out.
    /// </exception>
    public void AllReduce(Span<float> values)
    {
        fixed (float* start = values) Check(hr_group_all_reduce(Handle, start, values.Length));
    }

    /// <summary>
    /// The same for a tensor, in place. Between GPUs, with NCCL or <see cref="IDeviceCollectives"/>, this only queues
    /// the sum, and takes any type but bool. Otherwise it takes float32.
    /// </summary>
    /// <param name="values">This rank's values, and then the sums.</param>
    /// <exception cref="DTypeException">The transport cannot sum elements of this type.</exception>
    /// <inheritdoc cref="AllReduce(Span{float})" path="/exception"/>
    public void AllReduce(Tensor values)
    {
        ArgumentNullException.ThrowIfNull(values);
        Check(hr_group_all_reduce_tensor(Handle, values.Handle));
    }

    /// <summary>Replaces the data with that of the rank <paramref name="root"/>.</summary>
    /// <typeparam name="T">The type of the elements.</typeparam>
    /// <param name="data">What the root sends, or where another rank receives it. All ranks pass the same size.</param>
    /// <param name="root">The rank that sends.</param>
    /// <exception cref="InvalidArgumentException">
    /// There is no such rank, or the ranks differ in the size or the root.
    /// </exception>
    /// <exception cref="StateException">
    /// The ranks have made different calls, one has left, or the wait has timed out.
    /// </exception>
    public void Broadcast<T>(Span<T> data, int root = 0) where T : unmanaged
    {
        fixed (T* start = data) Check(hr_group_broadcast(Handle, start, (long)data.Length * sizeof(T), root));
    }

    /// <summary>Waits until every rank has called this.</summary>
    /// <exception cref="StateException">
    /// The ranks have made different calls, one has left, or the wait has timed out.
    /// </exception>
    public void Barrier() => Check(hr_group_barrier(Handle));

    /// <summary>Releases this object. Trainers keep the group for as long as they need it.</summary>
    public void Dispose() => handle.Dispose();

    internal void ThrowIfCallbackFailed(int status)
    {
        if (status == HR_ERROR_CALLBACK) callbacks?.TakeFailure()?.Throw();
    }

    private void Check(int status)
    {
        ThrowIfCallbackFailed(status);
        Status.Check(status);
    }
}
