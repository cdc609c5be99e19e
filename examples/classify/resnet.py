"""The Python side of the example.

resnet.py export MODEL.onnx LABELS.txt
resnet.py crop PHOTO IMAGE.ppm    scales and crops any picture to the model's size
resnet.py check IMAGE.ppm         compares classify's output, on stdin, with PyTorch
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageOps
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD, ImageNetInfo

SIZE = 224
TOLERANCE = 1e-4


class Classifier(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """From RGB bytes to probabilities, so that C has no arithmetic to repeat."""

    def __init__(self) -> None:
        super().__init__()
        self.network = timm.create_model("resnet18.a1_in1k", pretrained=True)
        self.mean = torch.tensor(IMAGENET_DEFAULT_MEAN)
        self.deviation = torch.tensor(IMAGENET_DEFAULT_STD)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        image = (pixels.float() / 255 - self.mean) / self.deviation
        return torch.softmax(self.network(image.permute(2, 0, 1)[None])[0], 0)


def export(model: str, labels: str) -> None:
    torch.onnx.export(
        Classifier().eval(),
        (torch.zeros(SIZE, SIZE, 3, dtype=torch.uint8),),
        model,
        input_names=["pixels"],
        output_names=["probabilities"],
        dynamo=False,
    )
    info = ImageNetInfo()
    names = [info.index_to_description(i) for i in range(info.num_classes())]
    Path(labels).write_text("".join(f"{name}\n" for name in names))


def crop(photo: str, image: str) -> None:
    upright = ImageOps.exif_transpose(Image.open(photo)).convert("RGB")
    ImageOps.fit(upright, (SIZE, SIZE)).save(image, "PPM")


def check(image: str) -> None:
    lines = sys.stdin.read().splitlines()
    print(*lines, sep="\n")
    with torch.no_grad():
        expected = Classifier().eval()(torch.tensor(np.array(Image.open(image))))
    best = expected.topk(5)
    if [int(line.split()[1]) for line in lines] != best.indices.tolist():
        sys.exit(f"PyTorch's classes are {best.indices.tolist()}")
    found = torch.tensor([float(line.split()[0]) for line in lines])
    error = float((found - best.values).abs().max() / expected.max())
    print(f"Off from PyTorch by {error:.1e} of the largest probability.")
    sys.exit(0 if error <= TOLERANCE else f"That is more than {TOLERANCE}.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["export", model, labels]:
            export(model, labels)
        case ["crop", photo, image]:
            crop(photo, image)
        case ["check", image]:
            check(image)
        case _:
            sys.exit(__doc__)
