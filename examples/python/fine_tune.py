"""Gives a pretrained ResNet-18 a new head, and tunes it on pictures in a folder for each class."""

import argparse
import sys
from pathlib import Path

from classify_image import normalize

import headrace as hr


def network(weights: Path | str, classes: int, side: int) -> hr.Graph:
    g = hr.Graph()
    x = normalize(g, g.input("image", ("batch", 3, side, side), "uint8"))
    label = g.input("label", ("batch",), "int64")
    features = g.network("resnet18", x, num_classes=0, weights=weights)
    logits = g.dense(features, classes, name="head")
    g.output("logits", logits)
    g.output("loss", g.cross_entropy(logits, label))
    g.output("accuracy", g.accuracy(logits, label))
    return g


def main(
    folder: Path, target: Path, weights: Path | None, epochs: int, side: int, device: str
) -> None:
    pictures = hr.ImageFolderSource(folder, side)
    classes = pictures.classes
    train, test = pictures.split(0.2)
    graph = network(weights or hr.networks.download("timm/resnet18.a1_in1k"), len(classes), side)
    model = hr.Model(graph, device)

    # Batch norm needs more than one picture in a batch, so a short last one is dropped.
    feeder = hr.Feeder(train, min(32, len(train)), shuffle=True, drop_last=True, device=device)
    stages = [("head", ["head.weight", "head.bias"], 3e-3), ("all layers", None, 1e-4)]
    for stage, parameters, lr in stages:
        trainer = hr.Trainer(model, hr.AdamW(lr=lr), parameters=parameters)
        losses = trainer.fit(feeder, epochs, progress=True)
        scores = trainer.evaluate(hr.Feeder(test, 32, device=device), ["accuracy"])
        print(f"{stage}: loss {losses[-1]:.4f}, held-out accuracy {scores['accuracy']:.4f}")
    model.save(target, outputs=["logits"])
    print(f"wrote {target}, whose classes are: {', '.join(classes)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("target", type=Path, help="gets the model: .safetensors or .onnx")
    parser.add_argument("--weights", type=Path, help="a safetensors file; default: timm's")
    parser.add_argument("--epochs", type=int, default=3, help="of each stage")
    parser.add_argument("--side", type=int, default=224, help="pictures are scaled to this")
    parser.add_argument("--device", default="cpu")
    try:
        main(**vars(parser.parse_args()))
    except (hr.Error, OSError) as error:
        sys.exit(str(error))
