"""The forms that an ONNX file takes, and what gcomp says about a wrong one."""

import json

import numpy as np
import onnx
import pytest
from google.protobuf import json_format
from graphs import DTYPES
from harness import gcomp
from onnx import helper, numpy_helper
from onnx_graphs import bind, f32, i64, parse, save

WEIGHTS = np.arange(600, dtype=np.float32).reshape(2, 300)


def two_heads():
    text = """g (float[1,2] x, float[1,?] other) => (y, z) {
        y = MatMul(x, w)
        z = MatMul(other, v)
    }"""
    return bind(parse(text), {"w": WEIGHTS, "v": -WEIGHTS})


def refusal(path, *flags):
    output = path.with_name("out.o")
    result = gcomp(path, "-o", output, *flags, status=1, timeout=30)
    assert not output.exists()
    assert result.stderr.count("error:") == 1
    return result.stderr.replace(f"{path.parent}/", "")


def test_external_data(build, tmp_path):
    path = tmp_path / "model.onnx"
    options = {"save_as_external_data": True, "all_tensors_to_one_file": False}
    onnx.save(two_heads(), path, **options)
    (tmp_path / "v").unlink()

    # The pruned head needs neither its weights nor a size for its input.
    model = build(path, "--output", "y", "-MD")
    np.testing.assert_array_equal(model(f32([1, 2]))[0], f32([1, 2]) @ WEIGHTS)
    assert str(tmp_path / "w") in (model.folder / "model.d").read_text()

    message = refusal(path, "--shape", "other=1,2")
    assert "the initializer 'v' has external data" in message
    assert "'v' is missing" in message
    (tmp_path / "w").write_bytes(WEIGHTS.tobytes()[:-1])
    assert "the file is cut off" in refusal(path, "--output", "y")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("location", "../w", "outside the model's folder"),
        ("offset", str(2**64 - 1), "the file is cut off"),
        ("offset", "-4", "expected a number of bytes"),
        ("length", "8", "takes 2400 bytes, but it holds 8"),
    ],
)
def test_wrong_external_data(tmp_path, key, value, message):
    model, path = two_heads(), tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True)
    entries = model.graph.initializer[0].external_data
    next(entry for entry in entries if entry.key == key).value = value
    path.write_bytes(model.SerializeToString())
    assert message in refusal(path, "--output", "y")


def test_external_data_of_length_zero(build, tmp_path):
    """That is an empty tensor, which needs no file, or else no length at all."""
    arrays = {"empty": f32(), "full": f32(1, 2)}
    model = bind(parse("g () => (y) { y = Concat <axis = 0> (empty, full) }"), arrays)
    for tensor in model.graph.initializer:
        onnx.external_data_helper.set_external_data(tensor, tensor.name, 0, 0)
        tensor.ClearField("raw_data")
    (tmp_path / "full").write_bytes(arrays["full"].tobytes())
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert build(tmp_path / "model.onnx")()[0].tolist() == [1, 2]


def stored_in_every_way():
    """A model whose outputs are its initializers, and their values."""
    model = parse("g () => () {}")
    expected = []
    for name, dtype in DTYPES.items():
        expected.append(np.array([[0, 1], [100, -3]]).astype(dtype))
        code = helper.np_dtype_to_tensor_dtype(dtype)
        model.graph.initializer.append(
            helper.make_tensor(name, code, (2, 2), expected[-1])
        )
    expected.append(f32(np.nan, -np.inf, 0.1))
    model.graph.initializer.append(helper.make_tensor("odd", 1, [3], expected[-1]))
    expected.append(WEIGHTS)
    model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "raw"))
    names = [tensor.name for tensor in model.graph.initializer]
    for name, indices in [("flat", i64(1, 5)), ("pairs", i64([0, 1], [1, 2]))]:
        parts = (
            numpy_helper.from_array(f32(7, 8), name),
            numpy_helper.from_array(indices),
        )
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
        expected.append(f32([0, 7, 0], [0, 0, 8]))
        names.append(name)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return model, expected


def test_stored_tensors(build, tmp_path):
    model, expected = stored_in_every_way()
    for actual, wanted in zip(build(save(model, tmp_path))(), expected, strict=True):
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        assert actual.tobytes() == wanted.tobytes()


def test_json_form_reads_as_the_binary_does(tmp_path):
    program = parse("""g (float[n] x, bool c) => (y) {
        y = If(c) <then_branch = t () => (u) { u = local.F(x) },
                   else_branch = e () => (v) { v = Gelu <approximate = "tanh"> (x) }>
    }
    function F <alpha: float = 0.5> (x) => (y) { y = Elu <alpha: float = @alpha> (x) }""")
    program.doc_string = program.graph.node[0].doc_string = "ignored"

    def imported(content, flags):
        (tmp_path / "model").write_bytes(content)
        gcomp(tmp_path / "model", *flags, "-o", tmp_path / "model.mlir")
        return (tmp_path / "model.mlir").read_text()

    for model, flags in [(stored_in_every_way()[0], []), (program, ["--dim", "n=3"])]:
        expected = imported(model.SerializeToString(), flags)
        camel = json_format.MessageToJson(model)
        snake = json_format.MessageToJson(
            model, preserving_proto_field_name=True, use_integers_for_enums=True
        )
        edited = "// A comment\r\n" + snake.replace('"NaN"', "NaN")
        for content in [camel.encode(), edited.encode("utf-16")]:
            assert imported(content, flags) == expected


def test_errors_in_the_json_form_have_a_position(tmp_path):
    path = tmp_path / "model.json"
    path.write_text('{"graph": {"node": [\n  {"opTyp": "Relu"}]}}')
    assert refusal(path).startswith(
        "model.json:2:4: error: unknown key 'opTyp' in an ONNX Node; "
        "did you mean 'opType'?"
    )
    path.write_text('{"graph": {"initializer": [\n  {"dims": [1.5]}]}}')
    assert "model.json:2:13: error: expected an integer in 'dims'" in refusal(path)


def test_a_file_that_is_cut_off(tmp_path):
    content = two_heads().SerializeToString()
    path = tmp_path / "model.onnx"
    for size in [2, 40, len(content) // 2, content.rindex(b"B\x04\n\x00")]:
        path.write_bytes(content[:size])
        assert "is cut off" in refusal(path)


def test_one_error_lists_every_unsupported_op(tmp_path):
    text = """g (float[4] x) => (y) {
        a = Abs(x)
        [noise] b = ImageDecoder(a)
        c = ImageDecoder(b)
        d = local.F(c)
        y = com.example.Fancy(d)
        unused = StringSplit(x)
    }
    function F (x) => (y) { [distinct] y = StringSplit(x) }"""
    path = save(parse(text), tmp_path)
    lines = refusal(path).splitlines()
    assert lines[0] == "model.onnx: error: the model uses 3 unsupported ops:"
    assert [line.split(":")[0] for line in lines[1:4]] == [
        "  ImageDecoder (2 nodes, the first 'noise')",
        "  StringSplit (1 node, 'distinct')",
        "  com.example.Fancy (1 node, 'y')",
    ]
    assert "ImageDecoder" in json.dumps(
        json.loads(gcomp("inspect", path, "--json").stdout)["unsupported_ops"]
    )
    gcomp(path, "--output", "a", "-o", tmp_path / "a.mlir")


def test_a_shape_that_depends_on_data_names_its_cures(build, tmp_path):
    text = """g (float[6] x, int64[2] size) => (y) {
        a = Relu(x)
        sizes = Abs(size)
        [view] y = Reshape(a, sizes)
    }"""
    path = save(parse(text), tmp_path)
    assert refusal(path) == (
        "model.onnx: node 'view' (Reshape): error: the shape of its result depends on "
        "data: 'sizes' is computed from the input 'size'; add --bound y=N, the most "
        "that the size can be, or add --const size=FILE.npy, or compile the part before "
        "'view' with --output a --output sizes\n"
    )
    np.save(tmp_path / "size.npy", i64(-3, 2))
    model = build(path, "--const", f"size={tmp_path}/size.npy")
    assert model(np.arange(6, dtype=np.float32))[0].tolist() == [[0, 1], [2, 3], [4, 5]]


WRONG_NODES = {
    "y = Add(x, n)": "(Add): error: 'add' expects one element type",
    "y = Relu(missing)": "reads 'missing', which no input",
    "y = Relu(z) z = Abs(y)": "the nodes form a cycle",
    "y = Add(x, y)": "reads 'y', which is computed from its own result",
    """y = If(c) <then_branch = t () => (u) { u = MatMul(x, x) },
                  else_branch = e () => (v) { v = Softmax <axis = 2> (x) }>""": (
        "names axis 2, but there are 2 axes"
    ),
    """y = If(c) <then_branch = u () => (u) { u = StringSplit(x) },
                  else_branch = e () => (x) {}>""": "1 unsupported op",
    "q = Cast <to = 17> (x) y = Add(q, q)": "computes with the element type float8e4m3fn",
    """y = If(c) <then_branch = q () => (u) { u = Cast <to = 22> (x) },
                  else_branch = e () => (x) {}>""": "gives the element type int4",
    "y = Relu(x, x)": "expects at most 1 inputs, found 2",
    "y = Add(x)": "expects an input at position 1",
    "z, y = Relu(x)": "has no output at position 1",
    "y = Relu(x) y = Abs(x)": "defines 'y', which is defined already",
    "z = Relu(x)": "nothing defines the output 'y'",
    "y = Elu <alfa = 1.0> (x)": "unknown attribute 'alfa'",
    "y = Softmax <axis = 1.0> (x)": "expects an integer in the attribute 'axis'",
    "y = Softmax <axis = 2> (x)": "names axis 2, but there are 2 axes",
    "y = Swish(x)": "reads it from opset 24 to 29, and the model has opset 21",
    "y = com.microsoft.nchwc.ReorderInput(x)": "compile the original model",
    "s = SplitToSequence(x) y = Relu(s)": "found the sequence (f32[1,3],f32[1,3])",
    "y = SplitToSequence(x)": "the output 'y' is the sequence",
    "y = Loop(n, c) <body = b (i, k) => (k, x) {}>": (
        "a scan output has a row for each trip, and the number of trips is computed "
        "from the inputs 'n', 'c'"
    ),
    """y = Loop(n, c, x) <body = b (i, k, s) => (k, t) {
        t = Concat <axis = 0> (s, s) }>""": "a carried value grows",
    """y = Loop(n, c, x) <body = b (i, k, s) => (k, t) {
        t = ReduceSum <keepdims = 0> (s) }>""": "changes from f32[2,3] to f32[]",
    """y = If(c) <then_branch = t () => (x) {},
                  else_branch = e () => (v) { v = Size(x) }>""": (
        "the branches give f32[2,3] and i64[], and the condition is computed"
    ),
}


@pytest.mark.parametrize("nodes", WRONG_NODES, ids=lambda text: text[:40])
def test_wrong_nodes(nodes, tmp_path):
    model = parse(f"g (float[2,3] x, int64 n, bool c) => (y) {{ {nodes} }}")
    assert WRONG_NODES[nodes] in refusal(save(model, tmp_path))


def test_a_newer_opset_is_refused(tmp_path):
    model = parse("g (float x) => (y) { y = Relu(x) }", opset=30)
    assert "the model has opset 30" in refusal(save(model, tmp_path))


def test_the_opset_of_an_unused_domain_does_not_matter(tmp_path):
    model = parse("g (float x) => (y) { y = Relu(x) }")
    model.opset_import.add(domain="ai.onnx.ml", version=6)
    gcomp(save(model, tmp_path), "-o", tmp_path / "model.o")
    assert (tmp_path / "model.o").exists()


def test_functions_that_cannot_be_expanded(tmp_path):
    main = "g (float x) => (y) { y = local.F0(x) }"
    cycle = """function F0 (x) => (y) { y = local.F1(x) }
               function F1 (x) => (y) { y = local.F0(x) }"""
    message = refusal(save(parse(main + cycle), tmp_path))
    assert "recursive, found local.F0 -> local.F1 -> local.F0" in message

    doubling = "".join(
        f"function F{i} (x) => (z) {{ y = local.F{i + 1}(x) z = local.F{i + 1}(y) }}"
        for i in range(40)
    )
    model = parse(main + doubling + "function F40 (x) => (y) { y = Neg(x) }")
    assert "with its function calls expanded" in refusal(save(model, tmp_path))


def test_an_endless_loop_that_must_be_unrolled(tmp_path):
    text = """g (float[1,1,4,4] x, float[1,4,4,2] grid) => (y) {
        y = Loop("", "") <body = b (i, c) => (c, row) {
            row = GridSample <mode = "cubic"> (x, grid)
        }>
    }"""
    assert "more than 250000 nodes and ops" in refusal(save(parse(text), tmp_path))


def test_a_file_of_empty_nodes_is_refused_before_it_is_parsed(tmp_path):
    nodes = b"\x0a\x00" * 2**23
    path = tmp_path / "model.onnx"
    path.write_bytes(b"\x08\x0a\x3a\x80\x80\x80\x08" + nodes)
    assert "more than 5000000 nodes, values and attributes" in refusal(path)
