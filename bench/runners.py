"""Each runtime behind one interface: compile a case, then call it repeatedly."""

import copy
import ctypes
import functools
import json
import math
import os
import subprocess
import sys
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from cases import Case
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent
GCOMP = Path(os.environ.get("GCOMP_BUILD_DIR", HERE.parent / "build")) / "bin/gcomp"
# A peer that compiles for longer is reported as not having finished.
COMPILE_LIMIT_SECONDS = 300


@dataclass(frozen=True)
class CompileCost:
    seconds: float
    peak_bytes: int


def run_compiler(command: Sequence[str | Path]) -> CompileCost:
    """Runs a command under GNU time, which sees none of this process's memory."""
    with tempfile.NamedTemporaryFile("r") as report:
        timer = ["time", "-f", "%e %M", "-o", report.name]
        limit = ["timeout", str(COMPILE_LIMIT_SECONDS)]
        subprocess.run([*timer, *limit, *command], check=True, capture_output=True)
        seconds, kibibytes = report.read().split()
    return CompileCost(float(seconds), int(kibibytes) * 1024)


def load_library(folder: Path, *arguments: str | Path) -> ctypes.CDLL:
    library = folder / "library.so"
    options = ["-O2", "-shared", "-fPIC", "-pthread", "-o", str(library)]
    subprocess.run(["cc", *options, *arguments, "-lm"], check=True)
    return ctypes.CDLL(str(library))


@functools.cache
def compile_driver() -> bytes:
    include = subprocess.check_output([GCOMP, "--print-include-dir"], text=True)
    with tempfile.TemporaryDirectory() as folder:
        driver = Path(folder) / "driver.o"
        options = ["-O2", "-fPIC", "-pthread", f"-I{include.strip()}", "-c"]
        subprocess.run(["cc", *options, HERE / "driver.c", "-o", driver], check=True)
        return driver.read_bytes()


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """A copy that starts on a cache line, as the peers' own buffers do."""
    raw = np.empty(array.nbytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    placed = raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    placed[...] = array
    return placed


def dtype_of(buffer: dict[str, Any]) -> str:
    """NumPy's name for the type of a buffer in model_info()."""
    name: str = buffer["dtype"]
    return name if name == "bool" else f"{name[0]}{int(name[1:]) // 8}"


class Runner(ABC):
    compile_cost: CompileCost | None = None

    @abstractmethod
    def call(self) -> None:
        """Runs the model once."""

    @abstractmethod
    def result(self) -> NDArray[Any]:
        """The output that is checked, from the last call."""

    def repeat(self, calls: int) -> None:
        call = self.call
        for _ in range(calls):
            call()


class Gcomp(Runner):
    def __init__(
        self, case: Case, threads: int, *flags: str, program: Path = GCOMP
    ) -> None:
        self.source = [str(case.model), *case.flags, *flags]
        with tempfile.TemporaryDirectory() as name:
            folder, model = Path(name), Path(name) / "model.o"
            self.compile_cost = run_compiler([program, *self.source, "-o", model])
            self.object_bytes = model.stat().st_size
            driver = folder / "driver.o"
            driver.write_bytes(compile_driver())
            self.library = load_library(folder, driver, model)
        library = self.library
        library.model_info.restype = ctypes.c_char_p
        library.model_workspace_size.restype = ctypes.c_size_t
        library.bench_create_pool.restype = ctypes.c_void_p
        self.pool = ctypes.c_void_p(library.bench_create_pool(threads))
        weakref.finalize(self, library.bench_destroy_pool, self.pool)
        self.workspace = np.zeros(library.model_workspace_size(threads), np.uint8)
        self.entry = json.loads(library.model_info())["entries"][0]
        self.bind(case)

    def bind(self, case: Case) -> None:
        """Takes the inputs and the sizes of the calls that follow."""
        self.checked = case.output
        fields, buffers = self.entry.get("sizes", []), self.entry["buffers"]
        sizes = {f["name"]: case.sizes.get(f["name"], f["max"]) for f in fields}

        def create(buffer: dict[str, Any]) -> NDArray[Any]:
            if buffer["role"] == "sizes":
                return np.array(list(sizes.values()), np.int64)
            given = case.inputs.get(buffer["name"])
            if given is not None and buffer["role"] == "input":
                return given
            array = np.zeros(
                [sizes.get(n, n) for n in buffer["shape"]], dtype_of(buffer)
            )
            if given is not None:
                # A state is laid out at its capacity.
                array[tuple(map(slice, given.shape))] = given
            return array

        self.arrays = [aligned(create(buffer)) for buffer in buffers]
        self.outputs = [
            x for x, b in zip(self.arrays, buffers) if b["role"] == "output"
        ]
        self.pointers = (ctypes.c_void_p * len(buffers))(
            *(array.ctypes.data for array in self.arrays)
        )

    def repeat(self, calls: int) -> None:
        workspace = ctypes.c_void_p(self.workspace.ctypes.data)
        if self.library.bench_repeat(calls, self.pointers, workspace, self.pool):
            raise RuntimeError("the compiled model failed")

    def call(self) -> None:
        self.repeat(1)

    def result(self) -> NDArray[Any]:
        """The last buffer: the model's one output, or a gradient added to it. With
        sizes, the case's output, at those that the call has set."""
        if "sizes" not in self.entry:
            return self.arrays[-1]
        sizes = dict(zip((f["name"] for f in self.entry["sizes"]), self.arrays[-1]))
        outputs = [b for b in self.entry["buffers"] if b["role"] == "output"]
        shape = [sizes.get(n, n) for n in outputs[self.checked]["shape"]]
        return self.outputs[self.checked].ravel()[: math.prod(shape)].reshape(shape)

    def count_operations(self) -> int:
        command = [str(GCOMP), "bench", *self.source, "--json", "--seconds", "0.01"]
        return int(json.loads(subprocess.check_output(command))["flops"])


def start_session(
    model: Path, threads: int, change_layouts: bool = True, optimize: bool = True
) -> Any:
    import onnxruntime as ort

    options = ort.SessionOptions()
    levels = ort.GraphOptimizationLevel
    options.graph_optimization_level = (
        levels.ORT_ENABLE_ALL if change_layouts else levels.ORT_ENABLE_EXTENDED
    )
    if not optimize:
        options.graph_optimization_level = levels.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Its threads spin during a call, but not once it has returned.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return ort.InferenceSession(model, options)


class OnnxRuntime(Runner):
    def __init__(
        self,
        case: Case,
        threads: int,
        change_layouts: bool = True,
        optimize: bool = True,
    ) -> None:
        import onnxruntime as ort

        self.session = start_session(case.model, threads, change_layouts, optimize)
        self.inputs = {name: aligned(array) for name, array in case.inputs.items()}
        self.outputs = [aligned(x) for x in self.session.run(None, self.inputs)]
        self.checked = case.output
        self.binding = self.session.io_binding()
        wrap = ort.OrtValue.ortvalue_from_numpy
        for name, array in self.inputs.items():
            self.binding.bind_ortvalue_input(name, wrap(array))
        for output, array in zip(self.session.get_outputs(), self.outputs, strict=True):
            self.binding.bind_ortvalue_output(output.name, wrap(array))

    def call(self) -> None:
        self.session.run_with_iobinding(self.binding)

    def result(self) -> NDArray[Any]:
        return self.outputs[self.checked]


class OpenVino(Runner):
    def __init__(self, case: Case, threads: int, precision: str = "f32") -> None:
        # Without this module, OpenVINO sends no usage reports.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino as ov

        settings = {
            "INFERENCE_PRECISION_HINT": precision,
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            # It would pin the calling thread, and with it the other runtimes.
            "ENABLE_CPU_PINNING": False,
        }
        model = ov.Core().compile_model(case.model, "CPU", settings)
        self.request = model.create_infer_request()
        for name, array in case.inputs.items():
            self.request.get_tensor(name).data[...] = array

    def call(self) -> None:
        self.request.infer(share_outputs=True)

    def result(self) -> NDArray[Any]:
        return np.array(self.request.get_output_tensor(0).data)


class Iree(Runner):
    """On the calling thread only."""

    def __init__(self, case: Case) -> None:
        import iree.runtime as runtime

        tools = Path(sys.executable).parent
        options = [
            "--iree-hal-target-device=local",
            "--iree-hal-local-target-device-backends=llvm-cpu",
            "--iree-llvmcpu-target-cpu=host",
            "--iree-opt-level=O3",
            "--iree-opt-data-tiling",
            "--iree-llvmcpu-stack-allocation-limit=1048576",
        ]
        with tempfile.TemporaryDirectory() as folder:
            text, binary = Path(folder) / "model.mlir", Path(folder) / "model.vmfb"
            importer = [tools / "iree-import-onnx", case.model]
            steps = [
                run_compiler([*importer, "--opset-version", "17", "-o", text]),
                run_compiler([tools / "iree-compile", text, *options, "-o", binary]),
            ]
            program = binary.read_bytes()
        self.compile_cost = CompileCost(
            sum(step.seconds for step in steps), max(step.peak_bytes for step in steps)
        )
        config = runtime.Config("local-sync")
        module = runtime.VmModule.copy_buffer(config.vm_instance, program)
        entry = next(name for name in module.function_names if name.isidentifier())
        self.function = runtime.load_vm_module(module, config)[entry]
        self.inputs = [
            runtime.asdevicearray(config.device, x) for x in case.inputs.values()
        ]

    def call(self) -> None:
        self.outputs = self.function(*self.inputs)

    def result(self) -> NDArray[Any]:
        several = isinstance(self.outputs, tuple)
        return np.array(self.outputs[0] if several else self.outputs)


class Autograd(Runner):
    """PyTorch's value and input gradient, on one thread."""

    def __init__(self, case: Case, module: Any) -> None:
        import torch

        torch.set_num_threads(1)
        self.differentiate = torch.autograd.grad
        self.module = module.requires_grad_(False)
        self.x = torch.tensor(case.inputs["x"], requires_grad=True)
        self.model = case.model

    def call(self) -> None:
        self.differentiate(self.module(self.x).sum(), self.x)

    def result(self) -> NDArray[Any]:
        """The gradient when each ReLU within rounding of 0 takes gcomp's side."""
        from check_gradients import differentiate_both

        with tempfile.TemporaryDirectory() as folder:
            _, expected, _ = differentiate_both(
                copy.deepcopy(self.module), self.x, self.model, str(GCOMP), Path(folder)
            )
        return np.array(expected)


class CoreLimit:
    def __init__(self, cpu: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            options = [f"-march={cpu}", "-ffp-contract=fast"]
            self.library = load_library(Path(folder), *options, HERE / "limit.c")
        self.library.limit_repeat.restype = ctypes.c_int64
        self.operations: int = self.library.limit_repeat(0)

    def repeat(self, calls: int) -> None:
        self.library.limit_repeat(calls)
