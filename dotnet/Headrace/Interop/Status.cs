namespace Headrace.Interop;

// The one place where statuses become exceptions.
internal static unsafe class Status
{
    public static void Check(int status)
    {
        if (status != HR_OK) Throw(status);
    }

    // False if the call timed out.
    public static bool Finished(int status)
    {
        if (status == HR_TIMEOUT) return false;
        Check(status);
        return true;
    }

    private static void Throw(int status)
    {
        CustomCallbacks.ThrowIfCause();
        Cancellation.ThrowIfCause(status);
        throw ToException(status, TextMarshaller.Read(hr_last_error()));
    }

    private static HeadraceException ToException(int status, string message) => status switch
    {
        HR_ERROR_VALUE or HR_ERROR_HANDLE => new InvalidArgumentException(message),
        HR_ERROR_SHAPE => new ShapeException(message),
        HR_ERROR_DTYPE => new DTypeException(message),
        HR_ERROR_NAME => new UnknownNameException(message),
        HR_ERROR_INDEX => new OutOfRangeException(message),
        HR_ERROR_OVERFLOW => new SizeOverflowException(message),
        HR_ERROR_MEMORY => new OutOfNativeMemoryException(message),
        HR_ERROR_IO => new FileException(message),
        HR_ERROR_NOT_FOUND => new FileMissingException(message),
        HR_ERROR_FORMAT => new DataFormatException(message),
        HR_ERROR_DEVICE => new DeviceException(message),
        HR_ERROR_STATE or HR_ERROR_CALLBACK or HR_ERROR_INTERRUPTED => new StateException(message),
        HR_ERROR_NON_FINITE => new NonFiniteException(message),
        _ => new InternalException(message),
    };
}
