"""The benchmark's models as ONNX Runtime's quantiser or their authors write them."""

from pathlib import Path

from cases import prepare
from workloads import WORKLOADS, Tensors, Workload, normal

CALIBRATION_SAMPLES = 4


def calibrated(name: str, target: float) -> Workload:
    """QDQ, with u8 activations and i8 weights that have a scale per channel."""

    def export(path: Path) -> Tensors:
        from onnxruntime import quantization

        case = prepare(name, WORKLOADS[name])
        samples = (
            {key: normal(*x.shape, seed=1 + seed) for key, x in case.inputs.items()}
            for seed in range(CALIBRATION_SAMPLES)
        )

        class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
            def get_next(self) -> Tensors | None:
                return next(samples, None)

        quantization.quantize_static(
            case.model,
            path,
            Reader(),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return case.inputs

    return Workload(f"{WORKLOADS[name].title}, QDQ", export, target)


def export_minilm(path: Path) -> Tensors:
    from huggingface_hub import hf_hub_download

    source = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    path.write_bytes(Path(source).read_bytes())
    return prepare("minilm", WORKLOADS["minilm"]).inputs


def in_nibbles(name: str, target: float) -> Workload:
    """MatMulNBits with blocks of 32, and activations of 8 bits."""

    def export(path: Path) -> Tensors:
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        case = prepare(name, WORKLOADS[name])
        quantizer = MatMulNBitsQuantizer(
            str(case.model), block_size=32, is_symmetric=True, accuracy_level=4
        )
        quantizer.process()
        quantizer.model.save_model_to_file(str(path))
        return case.inputs

    return Workload(f"{WORKLOADS[name].title}, MatMulNBits", export, target)


# Each with the name of its float original. Aims are leads over the faster peer.
QUANTISED = {
    "minilm-int8": (
        "minilm",
        Workload("MiniLM-L6, 128 tokens, dynamic", export_minilm, 1.4),
    ),
    "minilm-int4": ("minilm", in_nibbles("minilm", 1)),
    **{
        f"{name}-int8": (name, calibrated(name, target))
        for name, target in [
            ("resnet50", 1),
            ("mobilenet", 1.2),
            ("mlp", 0.97),
            ("resnet18", 1),
            ("shufflenet", 1),
        ]
    },
}
