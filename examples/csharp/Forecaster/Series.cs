using System.Globalization;
using Headrace;

/// <summary>Some readings, and the value to forecast from them.</summary>
internal sealed record Series(float[] Readings, float Target)
{
    public static Series[] Load(string path)
    {
        bool isCtf = Path.GetExtension(path).Equals(".ctf", StringComparison.OrdinalIgnoreCase);
        return [.. isCtf ? FromCtf(path) : FromList(path)];
    }

    /// <summary>Noisy waves of many periods and lengths. The target is the next reading.</summary>
    public static Series[] Synthesize(int count)
    {
        var random = new Random(0);
        return [.. Enumerable.Range(0, count).Select(_ =>
        {
            float pace = 0.3f + random.NextSingle(), phase = MathF.Tau * random.NextSingle();
            float[] wave = [.. Enumerable.Range(0, random.Next(6, 31))
                .Select(t => 20 + 5 * MathF.Sin(pace * t + phase) + 0.2f * (random.NextSingle() - 0.5f))];
            return new Series(wave[..^1], wave[^1]);
        })];
    }

    // One series a line, with spaces or commas between its numbers, the last of which is the target.
    private static IEnumerable<Series> FromList(string path)
    {
        foreach (var (index, line) in File.ReadLines(path).Index())
        {
            if (string.IsNullOrWhiteSpace(line)) continue;
            string place = $"{path}, line {index + 1}";
            float[] numbers = [.. line.Split([' ', '\t', ','], StringSplitOptions.RemoveEmptyEntries).Select(word =>
                float.TryParse(word, CultureInfo.InvariantCulture, out float number) ? number
                    : throw new InvalidDataException($"{place}: '{word}' is not a number"))];
            int readings = Math.Max(numbers.Length - 1, 0);
            yield return Checked(numbers[..readings], numbers[readings..], place);
        }
    }

    // Sequences with one "features" number a step, and one "target" each.
    private static IEnumerable<Series> FromCtf(string path)
    {
        var streams = new Dictionary<string, CtfStream> { ["features"] = new(1), ["target"] = new(1) };
        using var source = new CtfSource(path, streams);
        using var feeder = new Feeder(source, batchSize: 1);
        foreach (var (index, batch) in feeder.Index())
        {
            using (batch)
            {
                using Tensor readings = batch["features"], targets = batch["target"];
                yield return Checked(
                    readings.ToArray<float>(), targets.ToArray<float>(), $"{path}, sequence {index + 1}");
            }
        }
    }

    private static Series Checked(float[] readings, float[] targets, string place) =>
        readings.Length > 0 && targets is [float target] && readings.Append(target).All(float.IsFinite)
            ? new Series(readings, target)
            : throw new InvalidDataException($"{place}: a series needs some readings and one target, all finite");
}
