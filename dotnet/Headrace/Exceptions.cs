namespace Headrace;

/// <summary>The base of Headrace's errors. A call that throws one has changed nothing but by finished steps.</summary>
/// <param name="message">What went wrong.</param>
public abstract class HeadraceException(string message) : Exception(message);

/// <summary>An argument has a value that makes no sense.</summary>
/// <param name="message">What went wrong.</param>
public sealed class InvalidArgumentException(string message) : HeadraceException(message);

/// <summary>Shapes do not fit together.</summary>
/// <param name="message">What went wrong.</param>
public sealed class ShapeException(string message) : HeadraceException(message);

/// <summary>An element type is not the one needed.</summary>
/// <param name="message">What went wrong.</param>
public sealed class DTypeException(string message) : HeadraceException(message);

/// <summary>A name is unknown, missing or taken.</summary>
/// <param name="message">What went wrong.</param>
public sealed class UnknownNameException(string message) : HeadraceException(message);

/// <summary>A label, length or position is out of range.</summary>
/// <param name="message">What went wrong.</param>
public sealed class OutOfRangeException(string message) : HeadraceException(message);

/// <summary>A size does not fit in 63 bits, or in a span or an array.</summary>
/// <param name="message">What went wrong.</param>
public sealed class SizeOverflowException(string message) : HeadraceException(message);

/// <summary>Host or device memory ran out. The program can carry on.</summary>
/// <param name="message">What went wrong.</param>
public sealed class OutOfNativeMemoryException(string message) : HeadraceException(message);

/// <summary>A file could not be opened, read or written.</summary>
/// <param name="message">What went wrong.</param>
public class FileException(string message) : HeadraceException(message);

/// <summary>A file does not exist.</summary>
/// <param name="message">What went wrong.</param>
public sealed class FileMissingException(string message) : FileException(message);

/// <summary>A file is truncated, corrupt or past a limit.</summary>
/// <param name="message">What went wrong.</param>
public sealed class DataFormatException(string message) : HeadraceException(message);

/// <summary>A device is unavailable or has failed.</summary>
/// <param name="message">What went wrong.</param>
public sealed class DeviceException(string message) : HeadraceException(message);

/// <summary>The object cannot do that now, as when it is closed or its group is over.</summary>
/// <param name="message">What went wrong.</param>
public sealed class StateException(string message) : HeadraceException(message);

/// <summary>A training step's loss or gradient has a NaN or an infinity. Its update was skipped.</summary>
/// <param name="message">What went wrong.</param>
public sealed class NonFiniteException(string message) : HeadraceException(message);

/// <summary>A bug in Headrace.</summary>
/// <param name="message">What went wrong.</param>
public sealed class InternalException(string message) : HeadraceException(message);
