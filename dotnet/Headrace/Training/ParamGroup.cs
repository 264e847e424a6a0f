namespace Headrace;

/// <summary>Other settings for the parameters whose names match a pattern, such as "*.bias".</summary>
/// <param name="Patterns">With a shell's *, ? and [0-9]. Each must match a parameter.</param>
/// <param name="WeightDecay">Null means the optimizer's.</param>
/// <param name="LrScale">Multiplies the learning rate.</param>
public sealed record ParamGroup(IReadOnlyList<string> Patterns, double? WeightDecay = null, double LrScale = 1)
{
    /// <summary>The globs that pick the parameters.</summary>
    public IReadOnlyList<string> Patterns { get; init => field = ValueList.Of(value); } = ValueList.Of(Patterns);

    internal static unsafe hr_param_group* ToNative(IReadOnlyList<ParamGroup> groups, Scratch scratch) =>
        scratch.Copy([.. groups.Select(group => new hr_param_group
        {
            struct_size = (ulong)sizeof(hr_param_group),
            patterns = scratch.Texts(group?.Patterns ?? throw new ArgumentNullException(nameof(groups))),
            pattern_count = group.Patterns.Count,
            weight_decay = group.WeightDecay is double decay ? scratch.Copy(decay) : null,
            lr_scale = scratch.Copy(group.LrScale),
        })]);
}
