"""Graphs and weights as people save them, and files that are something else."""

import io
import json
import os
import pickle
import zipfile

import jsonschema
import numpy as np
import pytest
import safetensors.numpy
from graphs import DTYPES, Graph, save
from harness import GRAPHS, ROOT, gcomp
from random_graphs.case import generate
from random_graphs.interpreter import read_constant

MLP = (GRAPHS / "mlp.json").read_text()
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n"


def imported(source, *flags, **options):
    return gcomp(source, "--emit=json", "-o", "-", *flags, **options).stdout


def refusal(source, *flags):
    return gcomp(source, "--emit=json", "-o", "-", *flags, status=1).stderr


def constants(source, *flags):
    nodes = json.loads(imported(source, *flags))["functions"][0]["nodes"]
    return [read_constant(node).value for node in nodes]


def graph_of_files(path, *sources):
    g = Graph()
    g.output(*(g.constant(**keys) for keys in sources))
    return save(g, path)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def sample(dtype, shape=(2, 3, 4)):
    return (np.arange(int(np.prod(shape))) * 5 % 7).astype(dtype).reshape(shape)


def assert_same(found, expected):
    for a, b in zip(found, expected, strict=True):
        assert (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())


def test_json_as_people_save_it(tmp_path):
    text = MLP.replace('"xw"', '"größe \U0001f600 // /* NaN"')
    spellings = [
        text.encode(),
        text.encode("utf-8-sig"),
        text.replace("\n", "\r\n").encode(),
        text.replace("\n", " // it's\r").encode(),
        ("/* { */ // [\n" + text.replace(": ", ":/**/") + "// end").encode(),
        json.dumps(json.loads(text), sort_keys=True).encode(),
        text.replace('"gcomp": 1', '"gcomp": 1.0').replace(" 2,", " 20E-1,").encode(),
        *(text.encode(e) for e in ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
        ("\ufeff" + text).encode("utf-16-be"),
    ]
    results = set()
    for spelling in spellings:
        (tmp_path / "graph").write_bytes(spelling)
        results.add(imported(tmp_path / "graph", "--dim=batch=1"))
    assert results == {imported("-", "--dim=batch=1", input=text)}


def test_every_layout_of_npy(tmp_path):
    files, expected = [], []
    for dtype in DTYPES.values():
        array = sample(dtype)
        forms = [npy(array, (version, 0)) for version in (1, 2, 3)]
        forms.append(npy(np.asfortranarray(array)))
        if dtype != DTYPES["bf16"]:
            swapped = array.astype(dtype.newbyteorder(">"))
            forms += [npy(swapped), npy(np.asfortranarray(swapped))]
        files += forms
        expected += [array] * len(forms)
    for shape in [(), (0, 3), (5,), (70, 33)]:
        expected.append(sample(np.float32, shape))
        files.append(npy(expected[-1]))
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    for i, data in enumerate(files):
        (folder / f"poids é {i}.npy").write_bytes(data)
    sources = ({"file": f"poids é {i}.npy"} for i in range(len(files)))
    assert_same(constants(graph_of_files(folder / "g.json", *sources)), expected)


def test_safetensors(tmp_path):
    tensors = {name: sample(dtype) for name, dtype in DTYPES.items()}
    tensors |= {"scalar": sample(np.float32, ()), "empty": sample(np.int8, (0,))}
    safetensors.numpy.save_file(tensors, tmp_path / "w.safetensors", {"format": "np"})
    sources = ({"file": "w.safetensors", "key": key} for key in tensors)
    graph = graph_of_files(tmp_path / "g.json", *sources)
    assert_same(constants(graph), tensors.values())


def test_saved_outputs_load_in_numpy(tmp_path):
    g = Graph()
    arrays = {name: sample(dtype) for name, dtype in DTYPES.items()}
    arrays |= {"scalar": sample(np.float32, ()), "vector": sample(np.int8, (3,))}
    g.output(*(g.constant(array, outputs=name) for name, array in arrays.items()))
    gcomp("run", save(g, tmp_path / "g.json"), "--save", tmp_path)
    found = {name: np.load(tmp_path / f"{name}.npy") for name in arrays}
    found["bf16"] = found["bf16"].view(DTYPES["bf16"])
    assert_same(found.values(), arrays.values())


def zipped():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model/data.pkl"), "")
    return stream.getvalue()


NPY = npy(sample(np.float32))
SAFETENSORS = safetensors.numpy.save({"weight": sample(np.float32)})
WRONG_WEIGHTS = {
    "is empty": (b"", {}),
    "git lfs pull": (LFS_POINTER, {}),
    "is cut off in its header": (NPY[:40], {}),
    "is cut off: f32[2,3,4] takes 96 bytes, found 95": (NPY[:-1], {}),
    "is too long": (NPY + NPY, {}),
    "damaged .npy header": (NPY.replace(b"shape", b"shope"), {}),
    "holds elements of '<c8'": (npy(sample(np.complex64)), {}),
    "such as an .npz": (zipped(), {}),
    "expected f64[2,3,4] in 'w', found f32[2,3,4]": (NPY, {"type": "f64[2,3,4]"}),
    "remove 'key'": (NPY, {"key": "weight"}),
    "add a 'key'": (SAFETENSORS, {}),
    "no tensor 'wieght'; did you mean 'weight'?": (SAFETENSORS, {"key": "wieght"}),
    "is cut off: 'weight' ends": (SAFETENSORS[:-1], {"key": "weight"}),
    "but f64[2,3,4] takes 192": (
        SAFETENSORS.replace(b"F32", b"F64"),
        {"key": "weight"},
    ),
}


@pytest.mark.parametrize("message", WRONG_WEIGHTS)
def test_wrong_weight_file(tmp_path, message):
    data, keys = WRONG_WEIGHTS[message]
    (tmp_path / "w").write_bytes(data)
    error = refusal(graph_of_files(tmp_path / "g.json", {"file": "w"} | keys))
    assert "g.json:2:" in error and message in error


WRONG_MODELS = {
    "is empty": b"\xef\xbb\xbf \n",
    "git lfs pull": LFS_POINTER,
    "PyTorch .pt file; load it": zipped(),
    "is a Python pickle": pickle.dumps({}, 2),
    "TensorFlow Lite": b"\x1c\0\0\0TFL3\x14\0",
    "weights and no graph": SAFETENSORS,
    "one tensor and no graph": NPY,
    "is a web page": b"<!DOCTYPE html>",
    "Markdown fence": f"```json\n{MLP}```".encode(),
    "may be cut off": MLP[:200].encode(),
    "not valid UTF-16": MLP.encode("utf-16")[:-1],
    "not valid UTF-8": MLP.replace("xw", "größe").encode("latin-1"),
    "expected the end of the file": MLP.encode() + b"\0 junk",
    "is not a JSON graph, MLIR text or an ONNX model": b"import torch\n",
}


@pytest.mark.parametrize("message", WRONG_MODELS)
def test_not_a_model(tmp_path, message):
    (tmp_path / "model.onnx").write_bytes(WRONG_MODELS[message])
    error = refusal(tmp_path / "model.onnx")
    assert "model.onnx" in error and message in error


def test_weights_stay_in_the_models_folder(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "model-2").mkdir()
    outside = tmp_path / "model-2" / "w.npy"
    outside.write_bytes(NPY)
    (folder / "link.npy").symlink_to(outside)
    (folder / "linked").symlink_to(outside.parent)
    for path in ["../model-2/w.npy", str(outside), "link.npy", "linked/w.npy"]:
        graph = graph_of_files(folder / "g.json", {"file": path})
        assert "lies outside the model's folder" in refusal(graph)
        assert_same(constants(graph, "--allow-outside-weights"), [sample(np.float32)])


def test_a_pipe_is_no_weight_file(tmp_path):
    os.mkfifo(tmp_path / "w.npy")
    graph = graph_of_files(tmp_path / "g.json", {"file": "w.npy"})
    assert "not a regular file" in refusal(graph)


def test_hugging_face_cache(tmp_path):
    repository = tmp_path / "hub" / "models--owner--name"
    snapshot = repository / "snapshots" / "0123" / "graphs"
    for folder in (snapshot, repository / "blobs", tmp_path / "hub" / "blobs" / "cc"):
        folder.mkdir(parents=True)
    graph_of_files(repository / "blobs" / "aa", {"file": "b.npy"}, {"file": "c.npy"})
    (repository / "blobs" / "bb").write_bytes(NPY)
    (tmp_path / "hub" / "blobs" / "cc" / "cc").write_bytes(NPY)
    (repository / "blobs" / "cc").symlink_to("../../blobs/cc/cc")
    for name, blob in {"g.json": "aa", "b.npy": "bb", "c.npy": "cc"}.items():
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
    (tmp_path / "mine.json").symlink_to(snapshot / "g.json")
    for model in (snapshot / "g.json", tmp_path / "mine.json"):
        assert_same(constants(model), [sample(np.float32)] * 2)


def test_schema_accepts_graphs_and_refuses_mistakes():
    schema = json.loads((ROOT / "docs" / "graph.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    for path in GRAPHS.glob("*.json"):
        validator.validate(json.loads(path.read_text()))
    for seed in range(3):
        validator.validate(generate(seed)[0].document)
    for old, new in [('"relu"', '"rleu"'), ('"value"', '"val"'), ('"x", "w"', '"x"')]:
        assert not validator.is_valid(json.loads(MLP.replace(old, new)))


@pytest.mark.parametrize(
    ("language", "flags", "y"),
    [("json", ["--dim=batch=1"], [[5, 0, 0]]), ("mlir", [], [[5, -1, -5.5]])],
)
def test_examples_in_the_manual(build, tmp_path, language, flags, y):
    page = (ROOT / "docs" / "graph-format.md").read_text()
    (tmp_path / "graph").write_text(page.split(f"```{language}\n")[1].split("```")[0])
    assert build(tmp_path / "graph", *flags).named([[1, 2]])["y"].tolist() == y
