namespace Headrace;

/// <summary>A transport that also sums between GPUs. If every rank's does, gradients stay on them.</summary>
public interface IDeviceCollectives : ICollectives
{
    /// <summary>
    /// Queues the replacement of each element with its sum over the ranks. It should not wait. All ranks must get the
    /// same bits.
    /// </summary>
    /// <param name="address">Of the elements, in this rank's GPU memory.</param>
    /// <param name="count">The number of elements.</param>
    /// <param name="dtype">Their type.</param>
    /// <param name="stream">The cudaStream_t to queue it on.</param>
    void AllReduceOnDevice(nint address, long count, DType dtype, nint stream);
}
