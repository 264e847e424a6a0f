namespace Headrace;

/// <summary>Where the time of one call goes. It comes from <c>Model.Profile</c>, and prints as a table.</summary>
public sealed unsafe class Profile : IDisposable
{
    private readonly ProfileHandle handle;
    private readonly hr_profile_info info;

    internal Profile(ProfileHandle handle)
    {
        var read = new hr_profile_info { struct_size = (ulong)sizeof(hr_profile_info) };
        Check(hr_profile_get_info(handle, &read));
        (this.handle, info) = (handle, read);
        using var text = new HandleHold(handle);
        Launches = TextMarshaller.Read(info.launches);
        Layers = [.. Enumerable.Range(0, (int)info.layer_count).Select(ReadLayer)];
        Kinds = [.. Enumerable.Range(0, (int)info.kind_count).Select(ReadKind)];
        Blocks = [.. Enumerable.Range(0, (int)info.block_count).Select(ReadBlock)];
    }

    /// <summary>The time of a pass without timers.</summary>
    public double TotalMs => info.total_ms;

    /// <summary>The sum of the layers' forward times.</summary>
    public double ForwardMs => info.forward_ms;

    /// <summary>The sum of the layers' backward times.</summary>
    public double BackwardMs => info.backward_ms;

    /// <summary>How many numbers the layers learn.</summary>
    public long Parameters => info.parameters;

    /// <summary>What one call takes for its intermediate values and results.</summary>
    public long MemoryBytes => info.memory_bytes;

    /// <summary>How many passes were made with timers, and how many without.</summary>
    public long Repeats => info.repeats;

    /// <summary>
    /// How a GPU is given the pass without timers: "one CUDA graph", or "launch by launch, as" and the reason. Empty on
    /// the CPU.
    /// </summary>
    public string Launches { get; }

    /// <summary>In the order in which they were added.</summary>
    public IReadOnlyList<LayerProfile> Layers { get; }

    /// <summary>With the slowest first.</summary>
    public IReadOnlyList<KindProfile> Kinds { get; }

    /// <summary>In the order of their first layers. Empty if no layer's name is a path.</summary>
    public IReadOnlyList<BlockProfile> Blocks { get; }

    private ProfileHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(nameof(Profile)) : handle;

    /// <summary>The profile as text.</summary>
    /// <param name="format">"table", "json", "csv", "html" (a page) or "notebook" (a part of one).</param>
    /// <returns>The text.</returns>
    /// <exception cref="InvalidArgumentException">The format is none of those.</exception>
    public string Render(string format = "table")
    {
        using var hold = new HandleHold(Handle);
        byte* text;
        Check(hr_profile_render(handle, format, &text));
        return TextMarshaller.Read(text);
    }

    /// <summary>Writes a rendering to a file.</summary>
    /// <param name="path">The file.</param>
    /// <param name="format">
    /// As for <see cref="Render"/>. Null goes by the extension: .txt, .json, .csv or .html.
    /// </param>
    /// <exception cref="InvalidArgumentException">
    /// The format is unknown, or is null and the extension is none of those.
    /// </exception>
    /// <exception cref="FileException">The file cannot be written.</exception>
    public void Save(string path, string? format = null) => Check(hr_profile_save(Handle, path, format));

    /// <summary>The table.</summary>
    /// <inheritdoc/>
    public override string ToString() => handle.IsClosed ? nameof(Profile) : Render().TrimEnd('\n');

    /// <summary>Releases what renderings are made from. The figures stay readable.</summary>
    public void Dispose() => handle.Dispose();

    private LayerProfile ReadLayer(int index)
    {
        var row = new hr_layer_profile { struct_size = (ulong)sizeof(hr_layer_profile) };
        Check(hr_profile_layer(handle, index, &row));
        var fused = new string[row.fused_count];
        for (int i = 0; i < fused.Length; i++) fused[i] = TextMarshaller.Read(row.fused[i]);
        var phases = new WinogradPhases(
            row.phases.filters_ms, row.phases.input_ms, row.phases.product_ms, row.phases.output_ms);
        return new LayerProfile(
            TextMarshaller.Read(row.name), TextMarshaller.Read(row.op), TextMarshaller.Read(row.kind),
            TextMarshaller.Read(row.algorithm), TextMarshaller.Read(row.backward_algorithm), fused,
            Shapes.Read(row.shape, row.rank), row.forward_ms, row.backward_ms, row.share, row.gflops, row.parameters,
            row.memory_bytes, phases == new WinogradPhases(0, 0, 0, 0) ? null : phases)
        {
            Block = TextMarshaller.Read(row.block),
            KernelSize = Shapes.Read(row.kernel_size, row.kernel_rank),
            Stride = Shapes.Read(row.stride, row.kernel_rank),
            Groups = row.groups,
            Precision = TextMarshaller.Read(row.precision),
        };
    }

    private KindProfile ReadKind(int index)
    {
        var row = new hr_kind_profile { struct_size = (ulong)sizeof(hr_kind_profile) };
        Check(hr_profile_kind(handle, index, &row));
        return new KindProfile(
            TextMarshaller.Read(row.kind), row.layer_count, row.forward_ms, row.backward_ms, row.share, row.gflops,
            row.parameters);
    }

    private BlockProfile ReadBlock(int index)
    {
        var row = new hr_block_profile { struct_size = (ulong)sizeof(hr_block_profile) };
        Check(hr_profile_block(handle, index, &row));
        return new BlockProfile(
            TextMarshaller.Read(row.name), row.layer_count, row.forward_ms, row.backward_ms, row.share, row.gflops,
            row.parameters);
    }
}
