// Serves a model of one float input and one float output over HTTP, to this computer alone.
//
//   POST /predict   {"input": [...]}, and "shape" if the length does not decide it. Gives {"version", "output"}.
//   POST /reload    Reads the model's file again and swaps it in, while requests go on.
using System.Buffers;
using System.Net;
using System.Text.Json.Serialization;
using Headrace;

const int MostRequestBytes = 16 << 20, MostOutputs = 1 << 18;

if (args is not [string path, _] || !ushort.TryParse(args[1], out ushort port))
{
    Console.Error.WriteLine("usage: Server MODEL PORT (0 picks a free one)");
    return 2;
}

try
{
    Predictor predictor;
    using (var model = Model.Load(path)) predictor = new Predictor(model);
    using (predictor) await Serve(predictor);
    return 0;
}
catch (Exception error) when (error is HeadraceException or IOException)
{
    Console.Error.WriteLine(error.Message);
    return 1;
}

async Task Serve(Predictor predictor)
{
    var builder = WebApplication.CreateSlimBuilder();
    builder.Logging.SetMinimumLevel(LogLevel.Warning);
    builder.Services.ConfigureHttpJsonOptions(json =>
        json.SerializerOptions.NumberHandling = JsonNumberHandling.AllowNamedFloatingPointLiterals);
    builder.WebHost.ConfigureKestrel(server =>
    {
        server.Listen(IPAddress.Loopback, port);
        server.Limits.MaxRequestBodySize = MostRequestBytes;
    });
    await using WebApplication app = builder.Build();

    // The token is cancelled when the client goes away, which ends the run at its next layer.
    app.MapPost("/predict", (Request request, CancellationToken aborted) => Refusing(() =>
    {
        if (request.Input is null) throw new InvalidArgumentException("the request has no \"input\"");
        using IMemoryOwner<float> room = MemoryPool<float>.Shared.Rent(MostOutputs);
        var (version, written) = predictor.Run(request.Input, room.Memory.Span, request.Shape, aborted);
        return new { version, output = room.Memory[..written].ToArray() };
    }));

    // A file that is corrupt, or a model that does not fit, leaves the old one serving.
    app.MapPost("/reload", (CancellationToken aborted) => Refusing(() =>
    {
        using var model = Model.Load(path, cancellationToken: aborted);
        return new { version = predictor.Swap(model) };
    }));

    await app.StartAsync();
    Console.WriteLine($"Serving {predictor.Inputs()} to {predictor.Outputs()} at {app.Urls.Single()}");
    await app.WaitForShutdownAsync();
}

static IResult Refusing(Func<object> answer)
{
    try
    {
        return Results.Ok(answer());
    }
    catch (HeadraceException error)
    {
        return Results.UnprocessableEntity(new { error = error.Message });
    }
}

internal sealed record Request(float[]? Input, long[]? Shape);
