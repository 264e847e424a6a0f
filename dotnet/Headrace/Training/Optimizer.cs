namespace Headrace;

/// <summary>A rule for updating parameters. The arithmetic and the defaults are PyTorch's.</summary>
/// <param name="Lr">The learning rate to start with.</param>
/// <param name="WeightDecay">How strongly parameters are pulled towards zero.</param>
public abstract record Optimizer(double Lr, double WeightDecay)
{
    internal abstract hr_optimizer ToNative();

    private protected unsafe hr_optimizer Common(int kind)
    {
        hr_optimizer native;
        hr_optimizer_init(&native, (ulong)sizeof(hr_optimizer), kind);
        return native with { lr = Lr, weight_decay = WeightDecay };
    }
}

/// <summary>Stochastic gradient descent.</summary>
/// <param name="Lr">The learning rate to start with.</param>
/// <param name="Momentum">The share of the last update that is kept.</param>
/// <param name="WeightDecay">The multiple of each parameter that is added to its gradient.</param>
/// <param name="Nesterov">Whether to look ahead along the momentum.</param>
public sealed record Sgd(double Lr = 1e-3, double Momentum = 0, double WeightDecay = 0, bool Nesterov = false)
    : Optimizer(Lr, WeightDecay)
{
    internal override hr_optimizer ToNative() =>
        Common(HR_SGD) with { momentum = Momentum, nesterov = Nesterov ? 1 : 0 };
}

/// <summary>Adam.</summary>
/// <param name="Lr">The learning rate to start with.</param>
/// <param name="Beta1">The decay of the gradient's running mean.</param>
/// <param name="Beta2">The decay of its square's running mean.</param>
/// <param name="Eps">Added to the denominator.</param>
/// <param name="WeightDecay">The multiple of each parameter that is added to its gradient.</param>
public sealed record Adam(
    double Lr = 1e-3, double Beta1 = 0.9, double Beta2 = 0.999, double Eps = 1e-8, double WeightDecay = 0)
    : Optimizer(Lr, WeightDecay)
{
    internal override hr_optimizer ToNative() => Common(HR_ADAM) with { beta1 = Beta1, beta2 = Beta2, eps = Eps };
}

/// <summary>Adam with a weight decay that bypasses the running means.</summary>
/// <param name="Lr">The learning rate to start with.</param>
/// <param name="Beta1">The decay of the gradient's running mean.</param>
/// <param name="Beta2">The decay of its square's running mean.</param>
/// <param name="Eps">Added to the denominator.</param>
/// <param name="WeightDecay">Each step shrinks parameters by this times the learning rate.</param>
public sealed record AdamW(
    double Lr = 1e-3, double Beta1 = 0.9, double Beta2 = 0.999, double Eps = 1e-8, double WeightDecay = 0.01)
    : Optimizer(Lr, WeightDecay)
{
    internal override hr_optimizer ToNative() => Common(HR_ADAMW) with { beta1 = Beta1, beta2 = Beta2, eps = Eps };
}

/// <summary>Divides by the root of the gradient's running mean square.</summary>
/// <param name="Lr">The learning rate to start with.</param>
/// <param name="Alpha">The decay of that mean.</param>
/// <param name="Eps">Added to the denominator.</param>
/// <param name="WeightDecay">The multiple of each parameter that is added to its gradient.</param>
/// <param name="Momentum">The share of the last update that is kept.</param>
/// <param name="Centered">Whether to take the gradient's variance in place of its mean square.</param>
public sealed record RmsProp(
    double Lr = 1e-2, double Alpha = 0.99, double Eps = 1e-8, double WeightDecay = 0, double Momentum = 0,
    bool Centered = false)
    : Optimizer(Lr, WeightDecay)
{
    internal override hr_optimizer ToNative() =>
        Common(HR_RMSPROP) with { alpha = Alpha, eps = Eps, momentum = Momentum, centered = Centered ? 1 : 0 };
}

/// <summary>Divides by the root of the sum of all the gradient's squares so far.</summary>
/// <param name="Lr">The learning rate to start with.</param>
/// <param name="LrDecay">Update t, from 0, divides the rate by 1 + t times this.</param>
/// <param name="WeightDecay">The multiple of each parameter that is added to its gradient.</param>
/// <param name="InitialAccumulatorValue">What the sum starts from.</param>
/// <param name="Eps">Added to the denominator.</param>
public sealed record Adagrad(
    double Lr = 1e-2, double LrDecay = 0, double WeightDecay = 0, double InitialAccumulatorValue = 0,
    double Eps = 1e-10)
    : Optimizer(Lr, WeightDecay)
{
    internal override hr_optimizer ToNative() =>
        Common(HR_ADAGRAD) with { lr_decay = LrDecay, initial_accumulator_value = InitialAccumulatorValue, eps = Eps };
}
