using System.Numerics;

namespace Headrace;

/// <summary>One side of an arithmetic op: a graph's value, or a number of the other side's type.</summary>
public readonly struct Operand
{
    private Operand(Value? value, double number) => (Value, Number) = (value, number);

    internal Value? Value { get; }

    internal double Number { get; }

    /// <summary>A value.</summary>
    /// <param name="value">A value of the graph that gets the op.</param>
    /// <returns>The operand.</returns>
    public static implicit operator Operand(Value value) =>
        new(value ?? throw new ArgumentNullException(nameof(value)), 0);

    /// <summary>A number.</summary>
    /// <param name="number">The number, which takes the other side's type.</param>
    /// <returns>The operand.</returns>
    public static implicit operator Operand(double number) => new(null, number);

    /// <summary>A whole number, which is refused rather than rounded.</summary>
    /// <param name="number">The number, which takes the other side's type.</param>
    /// <returns>The operand.</returns>
    /// <exception cref="InvalidArgumentException">A double cannot hold the number exactly.</exception>
    public static implicit operator Operand(long number) => new BigInteger((double)number) == number
        ? new(null, number)
        : throw new InvalidArgumentException($"{number} is too large for an operand: use Graph.Constant");
}
