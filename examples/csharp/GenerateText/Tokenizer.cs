using System.Text;
using System.Text.Json.Nodes;
using System.Text.RegularExpressions;

// GPT-2's byte-pair encoding. It is here so that the example builds without a package feed: in a program of your own,
// use Microsoft.ML.Tokenizers.
internal sealed class Tokenizer(string path)
{
    private const string Words = @"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";

    // The vocabulary spells each byte as a visible character: its own, or else the next from U+0100.
    private static readonly List<int> Hidden =
        [.. Enumerable.Range(0, 256).Where(b => b is <= 32 or (>= 127 and <= 160) or 173)];

    private readonly Dictionary<string, long> ids = JsonNode.Parse(File.ReadAllText(path))!["model"]!["vocab"]!
        .AsObject().ToDictionary(entry => entry.Key, entry => (long)entry.Value!);

    public long[] Encode(string text) => [.. Regex.Matches(text, Words).SelectMany(word => EncodeWord(word.Value))];

    public string Decode(IEnumerable<long> tokens)
    {
        var pieces = ids.ToDictionary(entry => entry.Value, entry => entry.Key);
        IEnumerable<char> spelled = tokens.SelectMany(token => pieces[token]);
        return Encoding.UTF8.GetString([.. spelled.Select(c => (byte)(c < 256 ? c : Hidden[c - 256]))]);
    }

    // Pieces are numbered in the order of their merges, so the neighbours with the lowest number merge first.
    private IEnumerable<long> EncodeWord(string word)
    {
        List<string> pieces = [.. Encoding.UTF8.GetBytes(word).Select(Spell)];
        long Rank(int at) => ids.GetValueOrDefault(pieces[at] + pieces[at + 1], long.MaxValue);
        while (pieces.Count > 1)
        {
            int first = Enumerable.Range(0, pieces.Count - 1).MinBy(Rank);
            if (Rank(first) == long.MaxValue) break;
            pieces[first] += pieces[first + 1];
            pieces.RemoveAt(first + 1);
        }
        return pieces.Select(piece => ids[piece]);
    }

    private static string Spell(byte b) => $"{(char)(Hidden.Contains(b) ? 256 + Hidden.IndexOf(b) : b)}";
}
