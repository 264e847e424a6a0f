// F# does not convert the operands of an operator, so each type that an Operand stands for has a form of its own.
namespace Headrace;

public sealed partial class Value
{
    /// <inheritdoc cref="Graph.Add" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator +(Value a, Value b) => a.Graph.Add(a, b);

    /// <inheritdoc cref="Graph.Add" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator +(Value a, double b) => a.Graph.Add(a, b);

    /// <inheritdoc cref="Graph.Add" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator +(Value a, long b) => a.Graph.Add(a, b);

    /// <inheritdoc cref="Graph.Add" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator +(long a, Value b) => b.Graph.Add((double)a, b);

    /// <inheritdoc cref="Graph.Sub" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator -(Value a, Value b) => a.Graph.Sub(a, b);

    /// <inheritdoc cref="Graph.Sub" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator -(Value a, double b) => a.Graph.Sub(a, b);

    /// <inheritdoc cref="Graph.Sub" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator -(Value a, long b) => a.Graph.Sub(a, b);

    /// <inheritdoc cref="Graph.Sub" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator -(long a, Value b) => b.Graph.Sub((double)a, b);

    /// <inheritdoc cref="Graph.Mul" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator *(Value a, Value b) => a.Graph.Mul(a, b);

    /// <inheritdoc cref="Graph.Mul" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator *(Value a, double b) => a.Graph.Mul(a, b);

    /// <inheritdoc cref="Graph.Mul" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator *(Value a, long b) => a.Graph.Mul(a, b);

    /// <inheritdoc cref="Graph.Mul" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator *(long a, Value b) => b.Graph.Mul((double)a, b);

    /// <inheritdoc cref="Graph.Div" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator /(Value a, Value b) => a.Graph.Div(a, b);

    /// <inheritdoc cref="Graph.Div" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator /(Value a, double b) => a.Graph.Div(a, b);

    /// <inheritdoc cref="Graph.Div" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator /(Value a, long b) => a.Graph.Div(a, b);

    /// <inheritdoc cref="Graph.Div" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator /(long a, Value b) => b.Graph.Div((double)a, b);

    /// <inheritdoc cref="Graph.BitwiseAnd" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator &(Value a, Value b) => a.Graph.BitwiseAnd(a, b);

    /// <inheritdoc cref="Graph.BitwiseOr" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator |(Value a, Value b) => a.Graph.BitwiseOr(a, b);

    /// <inheritdoc cref="Graph.BitwiseXor" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator ^(Value a, Value b) => a.Graph.BitwiseXor(a, b);
}
