using System.Data;
using System.Globalization;

namespace Headrace;

// A DataTable does not lend its memory, so its columns are copied once.
public sealed partial class ArraySource
{
    /// <summary>Adds a copy of a column of a <see cref="DataTable"/>, as a stream with one value a row.</summary>
    /// <remarks>Integers become int64, other numbers float32, and bools stay bools.</remarks>
    /// <param name="name">The stream's name in each batch.</param>
    /// <param name="column">A column of numbers or bools. Deleted rows are left out.</param>
    /// <returns>This source.</returns>
    /// <exception cref="UnknownNameException">The name is empty or taken.</exception>
    /// <exception cref="DTypeException">The column is of another type, or of ulong.</exception>
    /// <exception cref="InvalidArgumentException">The column is in no table, or has a DBNull or a NaN.</exception>
    public ArraySource AddColumn(string name, DataColumn column) => KindOf(column) switch
    {
        DType.Bool => Add(name, Read(column, Convert.ToBoolean)),
        DType.Int64 => Add(name, Read(column, Convert.ToInt64)),
        _ => Add(name, Read(column, Convert.ToSingle)),
    };

    /// <summary>Adds a copy of columns of a <see cref="DataTable"/>, as one float32 stream (batch, columns).</summary>
    /// <param name="name">The stream's name in each batch.</param>
    /// <param name="columns">Columns of numbers or bools, in the order that they get in each row.</param>
    /// <returns>This source.</returns>
    /// <exception cref="UnknownNameException">The name is empty or taken.</exception>
    /// <exception cref="ShapeException">There are no columns, or they differ in length.</exception>
    /// <exception cref="DTypeException">A column is of another type, or of ulong.</exception>
    /// <exception cref="InvalidArgumentException">A column is in no table, or has a DBNull or a NaN.</exception>
    public ArraySource AddColumns(string name, params IEnumerable<DataColumn> columns)
    {
        float[][] read = [.. columns.Select(column => Read(column, Convert.ToSingle))];
        if (read.Length == 0 || read.Any(values => values.Length != read[0].Length))
        {
            throw new ShapeException($"the stream '{name}' needs one or more columns of one length");
        }
        var matrix = new float[read[0].Length, read.Length];
        for (int place = 0; place < read.Length; place++)
        {
            for (int row = 0; row < read[place].Length; row++) matrix[row, place] = read[place][row];
        }
        return Add(name, matrix);
    }

    private static DType KindOf(DataColumn column)
    {
        ArgumentNullException.ThrowIfNull(column);
        return Type.GetTypeCode(column.DataType) switch
        {
            TypeCode.Boolean => DType.Bool,
            >= TypeCode.SByte and <= TypeCode.Int64 => DType.Int64,
            TypeCode.Single or TypeCode.Double or TypeCode.Decimal => DType.Float32,
            _ => throw new DTypeException($"the column '{column.ColumnName}' is {column.DataType.Name}, but a stream " +
                "needs bools, floats, or integers that fit in a long"),
        };
    }

    private static T[] Read<T>(DataColumn column, Func<object, IFormatProvider, T> convert)
    {
        _ = KindOf(column);
        DataTable table = column.Table ??
            throw new InvalidArgumentException($"the column '{column.ColumnName}' is in no table");
        return [.. table.Rows.Cast<DataRow>().Where(row => row.RowState != DataRowState.Deleted).Select((row, index) =>
            row[column] is DBNull or float.NaN or double.NaN
                ? throw new InvalidArgumentException($"the column '{column.ColumnName}' lacks a value in row {index}")
                : convert(row[column], CultureInfo.InvariantCulture))];
    }
}
