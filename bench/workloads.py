"""The models of the benchmark, each as an ONNX file with its inputs."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Tensors = dict[str, NDArray[Any]]
ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Workload:
    title: str
    # Writes the model to a path, and gives its inputs.
    export: Callable[[Path], Tensors]
    # ONNX Runtime's time over gcomp's that gcomp aims at, on one thread.
    target: float
    flags: list[str] = field(default_factory=list)
    # The PyTorch module, for those whose input gradient is timed.
    module: Callable[[], Any] | None = None


def normal(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def seeded(make: Callable[[Any], Any]) -> Callable[[], Any]:
    """Defers `make(torch)`, so that PyTorch loads only when it is needed."""

    def build() -> Any:
        import torch

        torch.manual_seed(0)
        return make(torch).eval()

    return build


def from_torch(build: Callable[[], Any], **inputs: Any) -> Callable[[Path], Tensors]:
    def export(path: Path) -> Tensors:
        import torch

        torch.onnx.export(
            build(),
            tuple(map(torch.from_numpy, inputs.values())),
            path,
            input_names=list(inputs),
            output_names=["y"],
            opset_version=17,
            dynamo=False,
        )
        return inputs

    return export


def with_forward(torch: Any, forward: Callable[..., Any], *parts: Any) -> Any:
    module = torch.nn.ModuleList(parts)
    module.forward = lambda *inputs: forward(*parts, *inputs)
    return module


def mlp(activation: str, *sizes: int) -> Callable[[], Any]:
    def make(torch: Any) -> Any:
        layers = []
        for inputs, outputs in zip(sizes, sizes[1:], strict=False):
            layers += [
                torch.nn.Linear(inputs, outputs),
                getattr(torch.nn, activation)(),
            ]
        return torch.nn.Sequential(*layers[:-1])

    return seeded(make)


@seeded
def lstm(torch: Any) -> Any:
    parts = torch.nn.LSTM(1, 32), torch.nn.Linear(32, 1)
    return with_forward(torch, lambda cell, head, x: head(cell(x)[0]), *parts)


@seeded
def gated_norm(torch: Any) -> Any:
    def forward(norm: Any, linear: Any, x: Any, s: Any) -> Any:
        return norm(torch.nn.functional.gelu(x + linear.bias) * torch.sigmoid(s) + s)

    norm = torch.nn.LayerNorm(768)
    for parameter in norm.parameters():
        torch.nn.init.normal_(parameter)
    return with_forward(torch, forward, norm, torch.nn.Linear(1, 768))


def vision(name: str) -> Callable[[], Any]:
    def make(torch: Any) -> Any:
        import torchvision

        model = torchvision.models.get_model(name)
        # One batch sets the statistics, so that activations have a usual size.
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        with torch.no_grad():
            model(torch.randn(4, 3, 224, 224))
        return model

    return seeded(make)


@seeded
def distilgpt2(torch: Any) -> Any:
    from transformers import AutoModelForCausalLM

    def forward(model: Any, tokens: Any) -> Any:
        count = tokens.shape[1]
        mask = torch.full((1, 1, count, count), -torch.inf).triu(1)
        return model(tokens, attention_mask=mask, use_cache=False).logits

    model = AutoModelForCausalLM.from_pretrained(
        "distilbert/distilgpt2", attn_implementation="eager"
    )
    return with_forward(torch, forward, model)


@seeded
def whisper_encoder(torch: Any) -> Any:
    from transformers import WhisperModel

    encoder = WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    return with_forward(torch, lambda model, x: model(x).last_hidden_state, encoder)


def tokens(count: int) -> NDArray[np.int64]:
    return np.random.default_rng(0).integers(1000, 20000, (1, count))


def load_module(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def export_decode_step(path: Path) -> Tensors:
    load_module(ROOT / "examples/generate/export.py").export(path)
    inputs: Tensors = {"tokens": tokens(1), "start": np.array([64])}
    for seed, past in enumerate(onnx.load(path).graph.input[2:]):
        shape = [dim.dim_value for dim in past.type.tensor_type.shape.dim]
        inputs[past.name] = normal(*shape, seed=seed)
    return inputs


def export_minilm(path: Path) -> Tensors:
    from huggingface_hub import hf_hub_download

    source = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    path.write_bytes(Path(source).read_bytes())
    ids = tokens(128)
    ones, zeros = np.ones_like(ids), np.zeros_like(ids)
    return {"input_ids": ids, "attention_mask": ones, "token_type_ids": zeros}


def export_fused_minilm(path: Path) -> Tensors:
    """After ONNX Runtime's transformer optimiser."""
    from onnxruntime.transformers.optimizer import optimize_model

    inputs = export_minilm(path)
    fused = optimize_model(str(path), num_heads=12, hidden_size=384, opt_level=0)
    fused.save_model_to_file(str(path))
    return inputs


def export_midpoint_loop(path: Path) -> Tensors:
    """500 steps of x += h f(x + h/2 f(x)), where f is an 8-64-8 network."""
    constants = {
        "w1": normal(8, 64, seed=1) / 3,
        "b1": normal(64, seed=2) / 10,
        "w2": normal(64, 8, seed=3) / 8,
        "b2": normal(8, seed=4) / 10,
        "half": np.float32(0.001),
        "whole": np.float32(0.002),
        "trips": np.int64(500),
        "go": np.bool_(True),
    }
    nodes = [helper.make_node("Identity", ["going"], ["still"])]
    for at, step, result in [("s", "half", "middle"), ("middle", "whole", "next")]:
        a, h, f, d = (f"{step}.{name}" for name in "ahfd")
        nodes += [
            helper.make_node("Gemm", [at, "w1", "b1"], [a]),
            helper.make_node("Tanh", [a], [h]),
            helper.make_node("Gemm", [h, "w2", "b2"], [f]),
            helper.make_node("Mul", [f, step], [d]),
            helper.make_node("Add", ["s", d], [result]),
        ]

    def state(name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 8])

    def flag(name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.BOOL, [])

    trip = helper.make_tensor_value_info("i", TensorProto.INT64, [])
    body = helper.make_graph(
        nodes, "step", [trip, flag("going"), state("s")], [flag("still"), state("next")]
    )
    graph = helper.make_graph(
        [helper.make_node("Loop", ["trips", "go", "x"], ["y"], body=body)],
        "midpoint",
        [state("x")],
        [state("y")],
        [numpy_helper.from_array(np.array(v), name) for name, v in constants.items()],
    )
    save_graph(graph, path)
    return {"x": normal(1, 8)}


def save_graph(graph: onnx.GraphProto, path: Path) -> None:
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


def export_empty(path: Path) -> Tensors:
    """A model with next to no work, whose time is that of the call itself."""
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [1]) for n in "xy")
    node = helper.make_node("Identity", ["x"], ["y"])
    save_graph(helper.make_graph([node], "empty", [x], [y]), path)
    return {"x": normal(1)}


def differentiable(
    title: str, module: Callable[[], Any], target: float, *shape: int
) -> Workload:
    return Workload(title, from_torch(module, x=normal(*shape)), target, module=module)


IMAGE = (1, 3, 224, 224)
EMPTY = Workload("An empty call", export_empty, 0)


def classical(title: str, recipe: str, rows: int, target: float) -> Workload:
    """A classifier of `./dev models`, without the ZipMap that slows a peer down."""

    def export(path: Path) -> Tensors:
        recipes = load_module(ROOT / "test/models/classical.py")
        x, y = recipes.make_samples(recipes.RECIPES[recipe], 6000)
        # Strings would slow it down too.
        numbers = np.unique(y, return_inverse=True)[1]
        _, model = recipes.train(recipes.RECIPES[recipe], x[:5000], numbers[:5000])
        graph = model.graph
        label, scores = (output.name for output in graph.output)
        for node in [node for node in graph.node if node.op_type == "ZipMap"]:
            scores = node.input[0]
            graph.node.remove(node)
        del graph.output[:]
        for source, name in [(scores, "y"), (label, "best")]:
            graph.node.append(helper.make_node("Identity", [source], [name]))
        graph.output.append(helper.make_tensor_value_info("y", TensorProto.FLOAT, None))
        graph.output.append(
            helper.make_tensor_value_info("best", TensorProto.INT64, None)
        )
        if all(entry.domain for entry in model.opset_import):
            model.opset_import.append(helper.make_opsetid("", 17))
        onnx.save(model, path)
        return {"X": x[-rows:]}

    flags = ["--output", "best", "--output", "y"]
    return Workload(f"{title}, batch {rows}", export, target, flags)


CLASSICAL = {
    f"{name}{rows}": classical(title, recipe, rows, target)
    for name, title, recipe, target in [
        ("forest", "Random forest of 200 trees", "forest", 2),
        ("boosted", "300 boosted trees of depth 6", "xgboost-binary", 2),
        ("logistic", "Scaler and logistic regression", "logistic", 1),
        ("svm", "SVM with a Gaussian kernel", "svc", 1),
    ]
    for rows in [1, 1000]
}
WORKLOADS = {
    "policy": differentiable(
        "MLP 48-256-128-64-12, batch 1", mlp("ELU", 48, 256, 128, 64, 12), 1.5, 1, 48
    ),
    "mlp": differentiable(
        "MLP 784-512-256-10, batch 256", mlp("ReLU", 784, 512, 256, 10), 1.05, 256, 784
    ),
    "lstm": Workload(
        "LSTM of 32 units, 512 steps", from_torch(lstm, x=normal(512, 1, 1)), 2.5
    ),
    "norm": Workload(
        "Gated GELU and LayerNorm, 512 x 768",
        from_torch(gated_norm, x=normal(512, 768), s=normal(512, 768, seed=1)),
        2.5,
    ),
    "loop": Workload("Loop of 500 midpoint steps, 8-64-8", export_midpoint_loop, 20),
    "resnet18": differentiable("ResNet-18", vision("resnet18"), 1.25, *IMAGE),
    "resnet50": Workload(
        "ResNet-50", from_torch(vision("resnet50"), x=normal(*IMAGE)), 1.15
    ),
    "mobilenet": Workload(
        "MobileNetV2", from_torch(vision("mobilenet_v2"), x=normal(*IMAGE)), 1.25
    ),
    "mobilenet3": Workload(
        "MobileNetV3-Large",
        from_torch(vision("mobilenet_v3_large"), x=normal(*IMAGE)),
        1.25,
    ),
    "efficientnet": Workload(
        "EfficientNet-B0", from_torch(vision("efficientnet_b0"), x=normal(*IMAGE)), 1.25
    ),
    "shufflenet": Workload(
        "ShuffleNetV2", from_torch(vision("shufflenet_v2_x1_0"), x=normal(*IMAGE)), 1.25
    ),
    "minilm": Workload("MiniLM-L6, 128 tokens", export_minilm, 1.25),
    "minilm-fused": Workload("MiniLM-L6 with fused ops", export_fused_minilm, 1.25),
    "whisper": Workload(
        "Whisper tiny's encoder",
        from_torch(whisper_encoder, x=normal(1, 80, 3000) / 2),
        1.25,
    ),
    "prefill": Workload(
        "distilgpt2, 32 tokens", from_torch(distilgpt2, tokens=tokens(32)), 1.25
    ),
    "decode": Workload(
        "distilgpt2, one token with a KV cache",
        export_decode_step,
        1.0,
        ["--state", "past.*=present.*"],
    ),
    **CLASSICAL,
}
