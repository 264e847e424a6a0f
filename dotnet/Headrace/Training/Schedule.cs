namespace Headrace;

/// <summary>How the learning rate changes. Its steps are updates, counted from 0.</summary>
/// <remarks>Update t of a warm-up takes the optimizer's rate times (t + 1) / WarmupSteps.</remarks>
public abstract record Schedule
{
    internal abstract hr_schedule ToNative(Scratch scratch);

    private protected static unsafe hr_schedule Common(int kind, long warmupSteps)
    {
        hr_schedule native;
        hr_schedule_init(&native, (ulong)sizeof(hr_schedule), kind);
        return native with { warmup_steps = warmupSteps };
    }
}

/// <summary>A warm-up, and then the optimizer's rate.</summary>
/// <param name="WarmupSteps">The updates over which the rate rises.</param>
public sealed record ConstantSchedule(long WarmupSteps) : Schedule
{
    internal override hr_schedule ToNative(Scratch scratch) => Common(HR_SCHEDULE_CONSTANT, WarmupSteps);
}

/// <summary>A warm-up, and then half a cosine.</summary>
/// <param name="TotalSteps">The updates until the end, those of the warm-up included.</param>
/// <param name="WarmupSteps">The updates over which the rate rises.</param>
/// <param name="MinLr">The rate from the end on.</param>
public sealed record CosineSchedule(long TotalSteps, long WarmupSteps = 0, double MinLr = 0) : Schedule
{
    internal override hr_schedule ToNative(Scratch scratch) =>
        Common(HR_SCHEDULE_COSINE, WarmupSteps) with { total_steps = TotalSteps, min_lr = MinLr };
}

/// <summary>A warm-up, and then a falling line.</summary>
/// <param name="TotalSteps">The updates until the end, those of the warm-up included.</param>
/// <param name="WarmupSteps">The updates over which the rate rises.</param>
/// <param name="MinLr">The rate from the end on.</param>
public sealed record LinearSchedule(long TotalSteps, long WarmupSteps = 0, double MinLr = 0) : Schedule
{
    internal override hr_schedule ToNative(Scratch scratch) =>
        Common(HR_SCHEDULE_LINEAR, WarmupSteps) with { total_steps = TotalSteps, min_lr = MinLr };
}

/// <summary>Lowers the rate at even intervals.</summary>
/// <param name="StepSize">The updates between two drops, counted from the warm-up's end.</param>
/// <param name="Gamma">What each drop multiplies the rate by.</param>
/// <param name="WarmupSteps">The updates over which the rate rises.</param>
public sealed record StepSchedule(long StepSize, double Gamma = 0.1, long WarmupSteps = 0) : Schedule
{
    internal override hr_schedule ToNative(Scratch scratch) =>
        Common(HR_SCHEDULE_STEP, WarmupSteps) with { step_size = StepSize, gamma = Gamma };
}

/// <summary>Lowers the rate at chosen updates.</summary>
/// <param name="Milestones">The first update after each drop: at most 16, in rising order.</param>
/// <param name="Gamma">What each drop multiplies the rate by.</param>
/// <param name="WarmupSteps">The updates over which the rate rises.</param>
public sealed record MultiStepSchedule(IReadOnlyList<long> Milestones, double Gamma = 0.1, long WarmupSteps = 0)
    : Schedule
{
    /// <summary>The first update after each drop.</summary>
    public IReadOnlyList<long> Milestones { get; init => field = ValueList.Of(value); } = ValueList.Of(Milestones);

    internal override unsafe hr_schedule ToNative(Scratch scratch) => Common(HR_SCHEDULE_MULTI_STEP, WarmupSteps) with
    {
        milestones = scratch.Copy<long>(Milestones.ToArray()),
        milestone_count = Milestones.Count,
        gamma = Gamma,
    };
}

/// <summary>PyTorch's OneCycleLR, with the optimizer's rate as the peak.</summary>
/// <param name="TotalSteps">The updates of the whole cycle.</param>
/// <param name="PctStart">The share of them over which the rate rises.</param>
/// <param name="DivFactor">The peak over the first rate.</param>
/// <param name="FinalDivFactor">The first rate over the last.</param>
/// <param name="CycleMomentum">Whether the schedule sets the momentum too, or Adam's Beta1.</param>
/// <param name="BaseMomentum">The momentum at the peak.</param>
/// <param name="MaxMomentum">The momentum at both ends.</param>
public sealed record OneCycleSchedule(
    long TotalSteps, double PctStart = 0.3, double DivFactor = 25, double FinalDivFactor = 1e4,
    bool CycleMomentum = true, double BaseMomentum = 0.85, double MaxMomentum = 0.95)
    : Schedule
{
    internal override hr_schedule ToNative(Scratch scratch) => Common(HR_SCHEDULE_ONE_CYCLE, 0) with
    {
        total_steps = TotalSteps,
        pct_start = PctStart,
        div_factor = DivFactor,
        final_div_factor = FinalDivFactor,
        cycle_momentum = CycleMomentum ? 1 : 0,
        base_momentum = BaseMomentum,
        max_momentum = MaxMomentum,
    };
}

/// <summary>PyTorch's ReduceLROnPlateau: lowers the rate when a metric stalls.</summary>
/// <remarks>
/// After each epoch, a fit reports the metric that it monitors, or without validation the training loss. A loop of
/// your own calls <see cref="Trainer.ReportMetric"/>.
/// </remarks>
/// <param name="Factor">What each drop multiplies the rate by.</param>
/// <param name="Patience">The reports without an improvement that are let pass.</param>
/// <param name="Threshold">The share of the best value by which it must be beaten.</param>
/// <param name="Cooldown">The reports after a drop that do not count.</param>
/// <param name="MinLr">The least rate.</param>
/// <param name="WarmupSteps">The updates over which the rate rises.</param>
public sealed record PlateauSchedule(
    double Factor = 0.1, long Patience = 10, double Threshold = 1e-4, long Cooldown = 0, double MinLr = 0,
    long WarmupSteps = 0)
    : Schedule
{
    internal override hr_schedule ToNative(Scratch scratch) => Common(HR_SCHEDULE_PLATEAU, WarmupSteps) with
    {
        factor = Factor,
        patience = Patience,
        threshold = Threshold,
        cooldown = Cooldown,
        min_lr = MinLr,
    };
}
