"""The Python package, over the gcomp that was built."""

import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx_graphs
import pytest
from graphs import DTYPES, Graph, save
from harness import ERROR_INDEX, GCOMP, GRAPHS, ROOT
from numpy.testing import assert_allclose, assert_array_equal

sys.path.insert(0, str(ROOT / "python"))
import gcomp  # noqa: E402

MLP = GRAPHS / "mlp.json"
X, Y = np.float32([[1, 2]]), np.float32([[5.5, 1, 0]])


@pytest.fixture(autouse=True, scope="module")
def program():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GCOMP", str(GCOMP))
        yield


@pytest.fixture(scope="module")
def mlp(program):
    return gcomp.compile(MLP, dim={"batch": 1}, entry={"large": {"batch": 2000}})


def compile_graph(graph, folder, **options):
    return gcomp.compile(save(graph, folder / "m.json"), **options)


def test_call(mlp):
    first = mlp(X)
    assert_array_equal(mlp(x=X * 0), [[0.5, 2, 1]])
    assert_array_equal(first, Y, strict=True)
    assert repr(mlp.entries["large"]) == "large(x: f32[2000,2]) -> (y: f32[2000,3])"


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x.astype(int).tolist(),
        lambda x: x.repeat(2, axis=1)[:, ::2],
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        lambda x: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    ],
    ids=["list", "strided", "read-only", "unaligned"],
)
def test_other_forms_of_an_input(mlp, form):
    # Small buffers are copied, and large ones passed as they are.
    for entry, rows in [("main", 1), ("large", 2000)]:
        x = form(np.tile(X, (rows, 1)))
        assert_array_equal(mlp.entries[entry](x), np.tile(Y, (rows, 1)))


@pytest.mark.parametrize(
    ("inputs", "named", "error", "cause"),
    [
        ([X[0]], {}, ValueError, r"input 'x': expected the shape \[1,2\], found \[2\]"),
        ([X[:, :1]], {}, ValueError, r"found \[1,1\]"),
        ([X.astype(float)], {}, TypeError, "input 'x': expected f32, found float64"),
        ([X.astype(">f4")], {}, TypeError, "found >f4"),
        (["text"], {}, TypeError, "expected f32"),
        ([], {}, TypeError, "was not given 'x'"),
        ([X, X], {}, TypeError, "was given 2 inputs"),
        ([X], {"x": X}, TypeError, "was given 'x' twice"),
        ([], {"z": X}, TypeError, "was given 'z' but has no such input"),
    ],
)
def test_wrong_call(mlp, inputs, named, error, cause):
    with pytest.raises(error, match=cause):
        mlp(*inputs, **named)


def test_every_type(tmp_path):
    g = Graph()
    for element in DTYPES:
        g.output(g.transpose(g.input(element, f"{element}[2,2]")))
    g.output(g.input("none", "f32[0]"), g.input("self", "u8[]"))
    model = compile_graph(g, tmp_path)
    arrays = {name: np.array([[0, 1], [0, 0]], dtype) for name, dtype in DTYPES.items()}
    *outputs, none, scalar = model(**arrays, none=[], self=255)
    for output, array in zip(outputs, arrays.values(), strict=True):
        if array.dtype == ml_dtypes.bfloat16:
            array = array.view(np.uint16)
        assert_array_equal(output, array.T, strict=True)
    assert (none.shape, scalar.shape, scalar) == ((0,), (), 255)
    with pytest.raises(ValueError, match="'self': a value does not fit u8"):
        model(**arrays, none=[], self=256)
    with pytest.raises(TypeError, match="'self': expected u8, found float64"):
        model(**arrays, none=[], self=1.5)


def test_status(tmp_path):
    g = Graph()
    g.output(g.gather(g.input("table", "f32[2]"), g.input("i", "i64[]"), name="pick"))
    model = compile_graph(g, tmp_path)
    with pytest.raises(gcomp.RunError, match="status 3: .* in node 'pick'") as caught:
        model([4, 5], 2)
    assert caught.value.status == ERROR_INDEX
    assert model([4, 5], 1) == 5


def test_state_is_shared_by_entries(tmp_path):
    g = Graph()
    total, x = g.input("total", "f32[2]"), g.input("x", "f32[n,2]")
    g.output(g.neg(total), g.add(total, g.reduce_sum(x, axes=[0]), outputs="next"))
    options = {"dim": {"n": 1}, "entry": {"many": {"n": 3}}, "state": {"total": "next"}}
    model = compile_graph(g, tmp_path, **options)
    assert_array_equal(model.entries["many"](np.tile(X, (3, 1))), [0, 0])
    assert_array_equal(model(X), [-3, -6])
    assert_array_equal(model.state["total"], [4, 8])
    model.state["total"] = [10, 20]
    assert_array_equal(model(X), [-10, -20])
    with pytest.raises(ValueError, match="share memory"):
        model(model.state["total"][None])
    model.state["total"] = np.zeros(3, np.float32)
    with pytest.raises(ValueError, match=r"state 'total': expected the shape \[2\]"):
        model(X)
    model.state.clear()
    assert_array_equal(model(X), [0, 0])


def test_state_takes_only_what_calls_update(tmp_path):
    g = Graph()
    g.output(g.add(g.input("total", "f32[2]"), 1, outputs="next"))
    model = compile_graph(g, tmp_path, state={"total": "next"})
    with pytest.raises(KeyError, match="no state 'next'; the model has total"):
        model.state["next"] = X[0]
    with pytest.raises(KeyError, match="no state 'totl'"):
        model.state.update(totl=X[0])
    memory = np.zeros(4, np.float32)
    for array in [memory[::2], np.frombuffer(bytes(8), np.float32)]:
        with pytest.raises(ValueError, match="state 'total': .* in place"):
            model.state["total"] = array
    assert not model.state
    model.state["total"] = memory[1:3]
    model()
    assert_array_equal(memory, [0, 1, 1, 0])


def test_sizes_that_vary(tmp_path):
    g = Graph()
    g.output(g.add(g.input("a", "f32[rows,columns]"), g.input("b", "f32[columns]")))
    g.output(g.concat("b", "b", axis=0))
    model = compile_graph(g, tmp_path, dim={"rows": (0, 4), "columns": (1, 5)})
    assert model.entries["main"].sizes == {"rows": (0, 4), "columns": (1, 5)}
    for rows, columns in [(4, 5), (2, 3), (0, 1)]:
        a = np.arange(rows * columns, dtype=np.float32).reshape(rows, columns)
        b = np.arange(columns, dtype=np.float32)
        total, twice = model(a, b)
        assert_array_equal(total, a + b, strict=True)
        assert_array_equal(twice, np.tile(b, 2), strict=True)
    with pytest.raises(ValueError, match=r"'b': .* where columns is 2, found \[3\]"):
        model(X, [1, 2, 3])
    with pytest.raises(ValueError, match="size 'rows': expected 0 to 4, found 5"):
        model(np.tile(X, (5, 1)), X[0])


def test_size_that_follows_from_data():
    text = "g (float[6] x) => (int64[1,n] y) { y = NonZero(x) }"
    model = gcomp.compile(onnx_graphs.parse(text))
    assert_array_equal(model([0, 3, 0, 0, 1, 2]), [[1, 4, 5]], strict=True)
    assert model([0] * 6).shape == (1, 0)


def test_state_that_grows(tmp_path):
    g = Graph()
    old, new = g.input("cache", "f32[past]"), g.input("x", "f32[seq]")
    whole = g.concat(old, new, axis=0, outputs="next")
    g.output(whole, g.mul(whole, g.input("mask", "f32[past+seq]")))
    options = {"dim": {"past": (0, 6), "seq": (1, 3)}, "state": {"cache": "next"}}
    model = compile_graph(g, tmp_path, **options)
    assert_array_equal(model([1, 2, 3], [1, 1, 1]), [1, 2, 3])
    assert_array_equal(model([4], [2, 2, 2, 2], past=3), [2, 4, 6, 8])
    assert_array_equal(model.state["cache"][:4], [1, 2, 3, 4])
    with pytest.raises(ValueError, match="'mask': expected 5 for past\\+seq, found 2"):
        model([5], [1, 1], past=4)
    with pytest.raises(TypeError, match="add past=N"):
        model([5, 6], [1])
    with pytest.raises(gcomp.RunError, match="status 5"):
        model([5, 6, 7], [1] * 7)


def test_seed_and_a_model_proto():
    proto = onnx_graphs.parse("g () => (float[4] y) { y = RandomUniform<shape=[4]>() }")
    a, b = (gcomp.compile(proto, seed=seed) for seed in [1, 2])
    first = a()
    assert (first != a()).all() and (first != b()).all()
    a.state.clear()
    assert_array_equal(a(), first)


def test_threads_and_concurrent_calls(tmp_path):
    def count_threads():
        return len(os.listdir("/proc/self/task"))

    w = np.random.default_rng(0).standard_normal((200, 200), np.float32) / 14
    g = Graph()
    hidden = g.tanh(g.matmul(g.input("x", "f32[200,200]"), g.constant(w)))
    g.output(g.matmul(hidden, g.constant(w)))
    before = count_threads()
    model = compile_graph(g, tmp_path, threads=3)
    assert count_threads() == before + 2
    inputs = [w * i for i in range(16)]
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(model, inputs))
    for x, y in zip(inputs, outputs):
        assert_allclose(y, np.tanh(x @ w) @ w, atol=1e-4)

    def count_loaded():
        with open("/proc/self/maps") as maps:
            return maps.read().count("model.so")

    loaded = count_loaded()
    del model
    gc.collect()
    assert count_loaded() < loaded


def test_load_sees_a_library_that_was_built_again(tmp_path):
    path = tmp_path / "2-layers.so"
    gcomp.build(MLP, path, dim={"batch": 1})
    old = gcomp.load(path)
    gcomp.build(MLP, path, shape={"x": [2, 2]}, name="net")
    with pytest.raises(ValueError, match="no model with the prefix '_2_layers'"):
        gcomp.load(path)
    assert gcomp.load(path, name="net")(np.tile(X, (2, 1))).shape == (2, 3)
    assert_array_equal(old(X), Y)
    with pytest.raises(OSError, match=f"{MLP}: invalid ELF header"):
        gcomp.load(MLP)


def test_options(tmp_path, capsys):
    constant = gcomp.compile(MLP, const={"x": X}, O=0, no_fusion=True, trace=False)
    assert_array_equal(constant(), Y)
    y, slope = gcomp.compile(MLP, dim="batch=1", grad={"y": ["x"]}, remarks=True)(X)
    assert_array_equal(slope, [[0, 2]])
    assert "remark: " in capsys.readouterr().err

    gcomp.build(MLP, tmp_path / "m.o", dim={"batch": 1}, target="aarch64-linux-gnu")
    assert "aarch64" in (tmp_path / "m.h").read_text()


@pytest.mark.parametrize(
    ("arguments", "options", "error", "cause"),
    [
        ([MLP], {}, gcomp.CompileError, "add --dim batch=N"),
        ([MLP], {"frobnicate": True}, gcomp.CompileError, "--frobnicate"),
        (["-absent.onnx"], {}, gcomp.CompileError, "cannot .*-absent.onnx"),
        ([MLP], {"dim": "batch=1", "threads": 0}, ValueError, "threads: expected"),
        ([MLP, X], {}, TypeError, "only a torch module"),
        ([7], {}, TypeError, "found int"),
    ],
)
def test_wrong_compile(arguments, options, error, cause):
    with pytest.raises(error, match=cause):
        gcomp.compile(*arguments, **options)


def test_torch_module():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(2, 5), torch.nn.GELU()).eval()
    x = torch.randn(3, 2)
    export = {"dynamic_shapes": [{0: "batch"}]}
    model = gcomp.compile(module, x[:2], export=export, dim={"batch": 3})
    assert_allclose(model(x), module(x).detach(), atol=1e-6)
