"""The networks that check.py exports. Each function gives one, with its inputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn
from torch.nn import functional


@dataclass
class Network:
    """`forward` maps `parts` and the inputs to a tensor or a tuple of them."""

    parts: Any
    inputs: dict[str, Tensor]
    forward: Callable[..., Any] = lambda module, *inputs: module(*inputs)
    # The axes of each input that the export leaves open, and their names.
    open_axes: dict[str, dict[int, str]] = field(default_factory=dict)


PRETRAINED: dict[str, Callable[[], Network]] = {}
SEEDED: dict[str, Callable[[], Network]] = {}


def member_of(
    group: dict[str, Callable[[], Network]],
) -> Callable[[Callable[[], Network]], None]:
    return lambda make: group.update({make.__name__: make})


def image(size: int = 224, batch: int = 1) -> dict[str, Tensor]:
    return {"image": torch.randn(batch, 3, size, size)}


def text_network(model: Any, output: str, padded: bool) -> Network:
    """Two sequences of 24 tokens, with both axes left open."""
    tokens = torch.randint(0, model.config.vocab_size, (2, 24))
    mask = torch.ones_like(tokens)
    if padded:
        mask[1, 17:] = 0
    model.config.use_cache = False
    axes = {0: "batch", 1: "sequence"}
    return Network(
        model,
        {"tokens": tokens, "mask": mask},
        lambda m, tokens, mask: m(input_ids=tokens, attention_mask=mask)[output],
        {"tokens": axes, "mask": axes},
    )


def image_classifier(name: str) -> Network:
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    return Network(model, image(), lambda m, x: m(x).logits)


@member_of(PRETRAINED)
def resnet18() -> Network:
    return Network(timm.create_model("resnet18.a1_in1k", pretrained=True), image())


@member_of(PRETRAINED)
def resnet50() -> Network:
    return image_classifier("microsoft/resnet-50")


@member_of(PRETRAINED)
def vit() -> Network:
    return image_classifier("google/vit-base-patch16-224")


@member_of(PRETRAINED)
def distilbert() -> Network:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    )
    return text_network(model, "logits", padded=True)


@member_of(PRETRAINED)
def distilgpt2() -> Network:
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    return text_network(model, "logits", padded=False)


@member_of(PRETRAINED)
def whisper_encoder() -> Network:
    name = "openai/whisper-tiny"
    encoder = transformers.WhisperModel.from_pretrained(name).encoder
    seconds = torch.arange(5 * 16000) / 16000
    sound = torch.sin(2 * torch.pi * (200 + 300 * seconds) * seconds)
    sound += 0.05 * torch.randn_like(sound)
    extract = transformers.WhisperFeatureExtractor.from_pretrained(name)
    features = extract(sound.numpy(), sampling_rate=16000, return_tensors="pt")
    inputs = {"features": features.input_features}
    return Network(encoder, inputs, lambda m, x: m(x).last_hidden_state)


def calibrated(model: Any, size: int) -> Network:
    """Gives batch norms real statistics, without which the signal dies out."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = None
    with torch.no_grad():
        model.train()(image(size, batch=8)["image"])
    return Network(model, image(size))


@member_of(SEEDED)
def mobilenet_v2() -> Network:
    return calibrated(torchvision.models.mobilenet_v2(), 224)


@member_of(SEEDED)
def mobilenet_v3() -> Network:
    return calibrated(torchvision.models.mobilenet_v3_small(), 160)


@member_of(SEEDED)
def shufflenet() -> Network:
    return calibrated(torchvision.models.shufflenet_v2_x0_5(), 128)


@member_of(SEEDED)
def efficientnet() -> Network:
    return calibrated(timm.create_model("tf_efficientnet_b0"), 128)


@member_of(SEEDED)
def convnext() -> Network:
    return Network(timm.create_model("convnext_atto", ls_init_value=1.0), image(96))


@member_of(SEEDED)
def swin() -> Network:
    model = torchvision.models.SwinTransformer([4, 4], 24, [2, 2], [2, 4], [4, 4])
    return Network(model, image(56))


@member_of(SEEDED)
def unet() -> Network:
    def block(inputs: int, outputs: int) -> Any:
        return nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect"),
            nn.GroupNorm(4, outputs),
            nn.SiLU(),
            nn.Conv2d(outputs, outputs, 3, padding=1),
            nn.InstanceNorm2d(outputs, affine=True),
            nn.LeakyReLU(0.1),
        )

    def forward(parts: Any, x: Tensor) -> Any:
        down1, down2, down3, bottom, up3, up2, grow, up1 = parts
        first = down1(x)
        second = down2(functional.max_pool2d(first, 2))
        third = down3(functional.avg_pool2d(second, 2, ceil_mode=True))
        x = functional.interpolate(
            bottom(functional.max_pool2d(third, 2)),
            size=third.shape[2:],
            mode="bilinear",
            align_corners=True,
        )
        x = functional.interpolate(up3(torch.cat([x, third], 1)), scale_factor=2)
        x = up2(torch.cat([x, second], 1))
        return up1(torch.cat([grow(x), first], 1))

    down = [block(3, 16), block(16, 24), block(24, 40), block(40, 40)]
    up = [block(80, 24), block(48, 24), nn.ConvTranspose2d(24, 16, 2, 2), block(32, 4)]
    return Network(nn.ModuleList(down + up), image(60), forward)


@member_of(SEEDED)
def dilated_conv1d() -> Network:
    def forward(layers: Any, x: Tensor) -> Any:
        for layer in layers:
            signal, gate = layer(functional.pad(x, (2 * layer.dilation[0], 0))).chunk(
                2, 1
            )
            x = x + torch.tanh(signal) * torch.sigmoid(gate)
        return x

    layers = nn.ModuleList(nn.Conv1d(24, 48, 3, dilation=2**i) for i in range(8))
    return Network(layers, {"signal": torch.randn(2, 24, 1000)}, forward)


@member_of(SEEDED)
def conv3d() -> Network:
    model = nn.Sequential(
        nn.Conv3d(2, 12, 3, padding=1),
        nn.PReLU(12),
        nn.MaxPool3d(2),
        nn.Conv3d(12, 18, (1, 3, 3), groups=3),
        nn.Mish(),
        nn.ConvTranspose3d(18, 5, 3, stride=2, padding=1, output_padding=1),
        nn.AvgPool3d(3, 2, 1, count_include_pad=False),
    )
    return Network(model, {"volume": torch.randn(1, 2, 10, 21, 18)})


@member_of(SEEDED)
def bidirectional_rnns() -> Network:
    def forward(layers: Any, x: Tensor) -> Any:
        first, (hidden, cell) = layers[0](x)
        return layers[2](layers[1](first)[0])[0], hidden, cell

    options: dict[str, Any] = {"bidirectional": True, "batch_first": True}
    layers = [
        nn.LSTM(13, 32, num_layers=2, **options),
        nn.GRU(64, 20, **options),
        nn.RNN(40, 9, **options),
    ]
    return Network(nn.ModuleList(layers), {"frames": torch.randn(3, 11, 13)}, forward)


@member_of(SEEDED)
def transformer() -> Network:
    model = nn.Transformer(64, 4, 2, 2, 128, batch_first=True)
    mask = nn.Transformer.generate_square_subsequent_mask(9)
    inputs = {"source": torch.randn(2, 14, 64), "target": torch.randn(2, 9, 64)}
    return Network(
        model, inputs, lambda m, x, y: m(x, y, tgt_mask=mask, tgt_is_causal=True)
    )


@member_of(SEEDED)
def llama() -> Network:
    config = transformers.LlamaConfig(
        vocab_size=1000,
        hidden_size=128,
        intermediate_size=344,
        num_hidden_layers=3,
        num_attention_heads=8,
        num_key_value_heads=2,
        initializer_range=0.1,
    )
    return text_network(transformers.LlamaForCausalLM(config), "logits", padded=True)
