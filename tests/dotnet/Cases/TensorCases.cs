using System.Runtime.InteropServices;

namespace Headrace.Tests;

internal static unsafe class TensorCases
{
    public static void BorrowingSharesTheAddressAndSeesRefills()
    {
        float[] values = Ramp(6);
        using var tensor = Tensor.Borrow(values.AsMemory(2), -1, 2);
        Collect();
        fixed (float* third = &values[2]) That(tensor.DataPtr == (nint)third);
        values[5] = 9;
        Same(tensor.Shape, 2, 2);
        Holds(tensor, 2f, 3, 4, 9);
    }

    public static void MultidimensionalArraysKeepTheirShape()
    {
        int[,] values = { { 1, 2, 3 }, { 4, 5, 6 } };
        using var tensor = Tensor.Borrow(values);
        values[1, 0] = 7;
        Same(tensor.Shape, 2, 3);
        Holds(tensor, 1, 2, 3, 7, 5, 6);
    }

    public static void EveryTypeSurvivesTheDevice(string device)
    {
        void RoundTrip<T>(params T[] values) where T : unmanaged => Holds(Tensor.Copy<T>(values).To(device), values);
        RoundTrip(1.5f, -2);
        RoundTrip(1e300, 2);
        RoundTrip(long.MaxValue, -1);
        RoundTrip(int.MinValue, 1);
        RoundTrip<byte>(255, 0);
        RoundTrip(true, false);
        RoundTrip<float>();
        That(Tensor.Scalar(3L).To(device).Item<long>() == 3);
    }

    public static void ALeaseOutlivesItsTensor()
    {
        var tensor = Tensor.Copy<float>([1, 2]);
        var lease = tensor.Lease<float>();
        tensor.Dispose();
        using var wouldReuseTheBlock = Tensor.Zeros([2]);
        Same(lease.Span.ToArray(), 1, 2);
        lease.Dispose();
        Throws<ObjectDisposedException>(() => _ = lease.Span);
        Throws<ObjectDisposedException>(() => tensor.Lease<float>());
    }

    public static void ReadOnlyMemoryIsNeverWritten()
    {
        using var tensor = Tensor.Borrow(new ReadOnlyMemory<float>([1, 2]), 1, 2);
        using var lease = tensor.Lease<float>();
        Same(lease.ReadOnlySpan.ToArray(), 1, 2);
        Throws<InvalidArgumentException>(() => _ = lease.Span, "read-only");
        var inputs = Named("x", tensor);
        Throws<InvalidArgumentException>(() => Classifier("cpu").Run(inputs, ["logits"], Named("logits", tensor)));
    }

    public static void DLPackSharesTheMemory(string device)
    {
        foreach (bool versioned in new[] { true, false })
        {
            using var tensor = Tensor.Copy<float>([1, 2]).To(device);
            using var imported = Tensor.FromDLPack(tensor.ToDLPack(versioned: versioned), versioned, copy: false);
            That(imported.DataPtr == tensor.DataPtr && imported.Device == tensor.Device);
            Holds(imported, 1f, 2);
        }
    }

    public static void ACopyIsNotTakenForTheProducersMemory(string device)
    {
        using var tensor = Tensor.Copy<float>([1, 2]).To(device);
        nint exported = tensor.ToDLPack(copyTo: device);
        Throws<InvalidArgumentException>(() => Tensor.FromDLPack(exported, copy: false), "a copy");
        using var imported = Tensor.FromDLPack(exported);
        Holds(imported, 1f, 2);
    }

    public static void NarrowNumbersAreWidenedExactly(string device)
    {
        Holds(Tensor.CopyWidened([sbyte.MinValue, sbyte.MaxValue]), -128, 127);
        Holds(Tensor.CopyWidened([short.MinValue]), -32768);
        Holds(Tensor.CopyWidened([ushort.MaxValue]), 65535);
        Holds(Tensor.CopyWidened([uint.MaxValue]), 4294967295L);
        Holds(Tensor.CopyWidened([0.1]), 0.1);
        Throws<DTypeException>(() => Tensor.CopyWidened([1UL]), "UInt64");
#if NET
        Holds(Tensor.CopyWidened([Half.MaxValue, Half.Epsilon, Half.NaN]), 65504, 1f / (1 << 24), float.NaN);
        Holds<float>(Tensor.CopyWidened<Half>([]));
        Throws<DTypeException>(() => Tensor.Copy([Half.One]), "CopyWidened");
        Throws<ShapeException>(() => Tensor.CopyWidened([Half.One], 2));

        using var model = Classifier(device);
        Half[] weight = [Half.One, Half.Zero, (Half)0.5, Half.NegativeOne];
        model.LoadParameters(Named("head.weight", Tensor.CopyWidened(weight, 2, 2)), strict: false);
        Holds(model.Parameters()["head.weight"], 1, 0, 0.5f, -1);
#endif
    }

    public static void BadTensorsAreRefused()
    {
        Throws<ShapeException>(() => Tensor.Borrow(Ramp(6), 4, 2), "(4, 2)");
        Throws<ShapeException>(() => Tensor.Borrow(Ramp(6), -2, -3), "negative");
        Throws<DTypeException>(() => Tensor.Borrow(new short[1]), "Int16");
        Throws<DTypeException>(() => Tensor.Zeros([1]).Item<int>(), "float32");
        Throws<SizeOverflowException>(() => Tensor.Borrow(Ramp(1), 1L << 40, 1L << 40));
        Throws<SizeOverflowException>(() => Tensor.Zeros([1L << 40, 1L << 40]));
        Throws<OutOfNativeMemoryException>(() => Tensor.Zeros([1L << 55]));
        Throws<OutOfRangeException>(() => Tensor.Zeros([4]).Lease<float>(3, 2));
        Throws<ArgumentNullException>(() => Tensor.Borrow((float[])null!));
        Throws<InvalidArgumentException>(() => Tensor.ReadIdx("a\0b"), "null character");
        Throws<FileMissingException>(() => Tensor.ReadNpy("absent-é.npy"), "absent-é.npy");
        using var truncated = new TemporaryFile([0, 0, 8, 1, 0, 0, 0, 9, 1]);
        Throws<DataFormatException>(() => Tensor.ReadIdx(truncated.Name), truncated.Name);
    }

    public static void TheLibraryHasEveryFunctionAndThisVersion()
    {
        Marshal.PrelinkAll(typeof(Interop.Native));
        That(Runtime.Version == typeof(Tensor).Assembly.GetName().Version!.ToString(3));
        That(Runtime.Devices()[0] == "cpu" && Runtime.AvailableIsas.Contains(Runtime.Isa));
    }
}
