"""Says what pictures show, with a pretrained ResNet. It needs pillow and huggingface_hub."""

import argparse
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import headrace as hr

# Of ImageNet's pixels, by channel.
MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1)


def read_picture(path: Path, side: int = 224) -> np.ndarray:
    """Its central square, upright, as bytes of shape (3, side, side)."""
    with Image.open(path) as picture:
        upright = ImageOps.exif_transpose(picture).convert("RGB")
    square = ImageOps.fit(upright, (side, side), Image.Resampling.BICUBIC, bleed=0.025)
    return np.asarray(square).transpose(2, 0, 1)


def normalize(g: hr.Graph, image: hr.Value) -> hr.Value:
    return (g.cast(image, "float32") * (1 / 255) - MEAN) / DEVIATION


def main(pictures: list[Path], network: str, weights: Path | None, labels: Path | None) -> None:
    g = hr.Graph()
    x = normalize(g, g.input("image", ("batch", 3, 224, 224), "uint8"))
    logits = g.network(
        network, x, weights=weights or hr.networks.download(f"timm/{network}.a1_in1k")
    )
    g.output("probabilities", g.softmax(logits))
    model = hr.Model(g)

    names = labels.read_text("utf-8-sig").splitlines() if labels else []
    for path in pictures:
        (probabilities,) = model.run({"image": read_picture(path)[None]})["probabilities"].numpy()
        print(path)
        for index in np.argsort(-probabilities)[:5]:
            name = names[index] if index < len(names) else f"ImageNet class {index}"
            print(f"{probabilities[index]:7.1%}  {name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, nargs="+")
    parser.add_argument("--network", choices=["resnet18", "resnet50"], default="resnet18")
    parser.add_argument("--weights", type=Path, help="a safetensors file; default: timm's")
    parser.add_argument("--labels", type=Path, help="the names of the classes, one to a line")
    try:
        main(**vars(parser.parse_args()))
    except (hr.Error, OSError) as error:
        sys.exit(str(error))
