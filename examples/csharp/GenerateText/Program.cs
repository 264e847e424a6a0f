// Continues a text with DistilGPT2. The folder has model.onnx and tokenizer.json, as Optimum exports them or as
// `python examples/python/generate_text.py "" --save FOLDER` writes them.
using System.Globalization;
using Headrace;

CultureInfo.CurrentCulture = CultureInfo.InvariantCulture;
int count = 60;
double temperature = 0.7;
if (args.Length is < 2 or > 4 || args[1] == "" || (args.Length > 2 && !int.TryParse(args[2], out count)) ||
    (args.Length > 3 && !double.TryParse(args[3], out temperature)))
{
    Console.Error.WriteLine("usage: GenerateText FOLDER PROMPT [TOKENS] [TEMPERATURE]");
    return 2;
}

try
{
    var tokenizer = new Tokenizer(Path.Combine(args[0], "tokenizer.json"));
    using var model = Model.Load(Path.Combine(args[0], "model.onnx"));
    using var decoder = new Decoder(model);

    List<long> generated = [];
    long[] tokens = tokenizer.Encode(args[1]);
    while (generated.Count < count)
    {
        using var input = Tensor.Borrow(tokens, 1, tokens.Length);
        using var results = decoder.Run(new Dictionary<string, Tensor> { ["input_ids"] = input });
        using Tensor logits = results["logits"];
        int words = (int)logits.Shape[^1];
        using var last = logits.Lease<float>(logits.Length - words, words);
        tokens = [Sample(last.ReadOnlySpan, temperature)];
        generated.Add(tokens[0]);
    }
    Console.WriteLine(args[1] + tokenizer.Decode(generated));
    return 0;
}
catch (Exception error) when (error is HeadraceException or IOException)
{
    Console.Error.WriteLine(error.Message);
    return 1;
}

// The largest logit after Gumbel noise is a draw from softmax(logits / temperature).
static int Sample(ReadOnlySpan<float> logits, double temperature)
{
    var (best, highest) = (0, double.NegativeInfinity);
    for (int word = 0; word < logits.Length; word++)
    {
        double score = logits[word] - temperature * Math.Log(-Math.Log(Random.Shared.NextDouble()));
        if (score > highest) (best, highest) = (word, score);
    }
    return best;
}
