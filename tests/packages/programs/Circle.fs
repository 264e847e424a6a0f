// The C# tutorial's program in F#, with each kind of operator.
open System
open Headrace

let random = Random 0
let points = Array.init 20_000 (fun _ -> 2f * random.NextSingle() - 1f)
let inside = points |> Array.chunkBySize 2 |> Array.map (fun p -> if Single.Hypot(p[0], p[1]) < 0.8f then 1L else 0L)

let train () =
    use g = new Graph()
    let label = g.Input("label", [ Dimension "batch" ], DType.Int64)
    let x = g.Input("x", [ Dimension "batch"; Dimension 2 ])
    let h = g.Dense(x, 32, activation = Activation.Relu)
    let same = (h + h) / 2.0 * 3L - 2.0 * h + -(h - h) * h + 0L * h
    let logits = g.Dense(same, 2, activation = null, name = "head")
    g.Conv1d(g.Unsqueeze(x, 1), 1, 3, padding = Padding.Same, algorithm = Algorithm.Direct) |> ignore
    g.Output("logits", logits)
    g.Output("loss", g.CrossEntropy(logits, (label &&& label) ||| (label ^^^ label), reduction = Reduction.Mean))
    g.Output("accuracy", g.Accuracy(logits, label))

    use source = (new ArraySource()).Add("x", points, -1, 2).Add("label", inside)
    use feeder = new Feeder(source, batchSize = 64, shuffle = true)
    use model = new Model(g)
    use trainer = new Trainer(model, Adam(Lr = 0.01))
    trainer.Fit(feeder, epochs = 5) |> ignore
    printfn "accuracy %f" (trainer.Evaluate(feeder, [ "accuracy" ])["accuracy"])
    model.Save("circle.onnx", outputs = [ "logits" ])

    use middle = Tensor.Borrow([| 0f; 0f |], 1, 2)
    use outputs = model.Run(readOnlyDict [ "x", middle ], [ "logits" ])
    use predictor = new Predictor(model, [ "logits" ])
    let scores = Array.zeroCreate<float32> 2
    predictor.Run(ReadOnlySpan [| 0f; 0f |], Span scores) |> ignore
    if scores <> outputs.ToArray<float32> "logits" then exit 1

train ()
