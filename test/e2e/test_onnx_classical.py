"""ai.onnx.ml but for its trees: features, linear models, SVMs and labels."""

import json

import numpy as np
import pytest
from harness import ERROR_ASSERT, execute, gcomp
from onnx import helper, numpy_helper
from onnx_graphs import ClassicalCases, f32, i64, parse, save
from programs import STRICT, link

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def features(c):
    x = normal(5, 3)
    x[1] = 0
    x[2] = -np.abs(x[2])
    whole = (x * 4).astype(np.int64)
    for data in [x, x.astype(np.float64), whole, x[0]]:
        c.add("Scaler", data, offset=[1.0, 0.5, -2.0], scale=[2.0, 0.1, 3.0])
        c.add("Scaler", data, offset=[1.0], scale=[0.3])
        for norm in ["MAX", "L1", "L2"]:
            c.add("Normalizer", data, norm=norm)
        c.add("ArrayFeatureExtractor", data, i64([2, 0], [2, 1]))
    holes = np.where(x > 0.2, np.nan, x)
    imputed = {"imputed_value_floats": [7.0, 8.0, 9.0]}
    c.add("Imputer", holes, **imputed, replaced_value_float=np.nan)
    c.add("Imputer", holes, imputed_value_floats=[7.0], replaced_value_float=0.0)
    c.add("Imputer", whole, imputed_value_int64s=[5, 6, 2**60], replaced_value_int64=0)
    c.add("Binarizer", x, threshold=float(x[0, 0]))
    c.add("Binarizer", i64(-1, 0, 1), threshold=-0.5, gives=i64(0, 1, 1))
    c.add("FeatureVectorizer", x, x, x, inputdimensions=[2, 3, 5])
    c.add("FeatureVectorizer", whole[0], whole[3], inputdimensions=[3, 3])


def encoders(c):
    codes = i64([3, -1, 2**53 + 1], [2**53, 0, 3])
    keys = {"keys_int64s": [3, 2**53 + 1, 0]}
    c.add("LabelEncoder", codes, **keys, values_int64s=[10, 20, 2**62 + 1])
    c.add(
        "LabelEncoder", codes, **keys, values_floats=[0.5, 1.5, 2.5], default_float=9.0
    )
    reals = f32(np.nan, 1.5, 2, 0)
    c.add("LabelEncoder", reals, keys_floats=[1.5, np.nan], values_int64s=[1, 2])
    tensors = {
        "keys_tensor": np.float64([1.5, 0, 1.5]),
        "values_tensor": np.int16([1, 2, 3]),
        "default_tensor": np.int16([-7]),
    }
    tensors = {name: numpy_helper.from_array(array) for name, array in tensors.items()}
    c.add("LabelEncoder", np.float64(reals), **tensors, gives=np.int16([-7, 3, -7, 2]))
    c.add("OneHotEncoder", codes, cats_int64s=[0, 3, 7])
    c.add("OneHotEncoder", f32(3.9, 0, -0.5), cats_int64s=[0, 3], zeros=0)
    c.add("OneHotEncoder", f32(np.nan, 0), cats_int64s=[0], gives=f32([0], [1]))


def linear(c):
    x = normal(9, 5)
    for transform in TRANSFORMS:
        for count in [2, 4]:
            weights = {
                "coefficients": normal(count * 5),
                "intercepts": normal(count),
                "post_transform": transform,
            }
            labels = [7, -3, 2**40, 0][:count]
            c.add("LinearRegressor", x, targets=count, **weights)
            c.add("LinearClassifier", x, classlabels_ints=labels, **weights, outputs=2)
    c.add("LinearRegressor", x[0], coefficients=normal(5))
    chances = f32([1e-4], [0.2], [0.5], [0.75], [0.999])
    c.add("LinearRegressor", chances, coefficients=[1.0], post_transform="PROBIT")
    # Ties go to the first label.
    even = {"coefficients": [1.0] * 15, "intercepts": [-1.0, 0.0, 0.0]}
    c.add(
        "LinearClassifier", np.int32(x), classlabels_ints=[5, 6, 7], **even, outputs=2
    )


def machines(c):
    x = normal(11, 4)
    for kernel in ["LINEAR", "POLY", "RBF", "SIGMOID"]:
        options = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0]}
        for sizes in [[9, 12], [3, 10, 1, 5]]:
            count, classes = sum(sizes), len(sizes)
            pairs = classes * (classes - 1) // 2
            model = options | {
                "classlabels_ints": [4, 2, 9, 1][:classes],
                "coefficients": normal((classes - 1) * count),
                "rho": normal(pairs),
                "support_vectors": normal(count * 4),
                "vectors_per_class": sizes,
            }
            c.add("SVMClassifier", x, **model, outputs=2)
            if kernel == "RBF":
                fit = {"prob_a": normal(pairs, seed=1) - 2, "prob_b": normal(pairs)}
                c.add("SVMClassifier", x, **model, **fit, outputs=2)
        model = {"coefficients": normal(6), "support_vectors": normal(24), "rho": [0.1]}
        c.add(
            "SVMRegressor",
            x,
            **model,
            **options,
            n_supports=6,
            one_class=kernel == "RBF",
        )
    c.add("SVMRegressor", x, coefficients=normal(4), rho=[0.5], kernel_params=[0.0] * 3)
    plain = {"coefficients": normal(12), "rho": [0.5], "kernel_params": [0.0] * 3}
    c.add("SVMClassifier", x, **plain, classlabels_ints=[0, 1, 2], outputs=2)


@pytest.mark.parametrize("flags", [[], ["-O0"]], ids=["optimised", "O0"])
@pytest.mark.parametrize("fill", [features, encoders, linear, machines])
def test_against_onnx_runtime(build, tmp_path, fill, flags):
    cases = ClassicalCases()
    fill(cases)
    model = build(save(cases.model, tmp_path), *flags)
    cases.check(model(cases.inputs), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("centre", "spread"), [(1e4, 1), (0, 1e3)])
def test_a_gaussian_kernel_on_unscaled_features(run, centre, spread):
    vectors = normal(20, 3) * spread + centre
    x = vectors[:7] + normal(7, 3) / 2
    x[4:, 0] = [np.inf, -np.inf, 3e38]
    gaps = np.float64(x)[:, None] - vectors
    cases = ClassicalCases()
    cases.add(
        "SVMRegressor",
        x,
        coefficients=[1.0] * 20,
        kernel_params=[0.5, 0.0, 0.0],
        kernel_type="RBF",
        n_supports=20,
        rho=[0.0],
        support_vectors=vectors.ravel(),
        gives=np.float32(np.exp(-0.5 * (gaps**2).sum(2)).sum(1, keepdims=True)),
    )
    cases.check(run(cases.model, cases.inputs), rtol=1e-5, atol=0)


def test_the_gradient_of_a_machine(build, tmp_path):
    x, vectors, weights = normal(2, 3), normal(5, 3), normal(5)
    cases = ClassicalCases()
    cases.add(
        "SVMRegressor",
        x,
        coefficients=weights,
        kernel_params=[0.5, 0.0, 0.0],
        kernel_type="RBF",
        n_supports=5,
        rho=[1.0],
        support_vectors=vectors.ravel(),
    )
    flags = ["--grad", "SVMRegressor0_out0=SVMRegressor0_in0"]
    _, gradient = build(save(cases.model, tmp_path), *flags)(x)
    gaps = np.float64(x)[:, None] - vectors
    terms = weights * np.exp(-0.5 * (gaps**2).sum(2))
    np.testing.assert_allclose(gradient, -(terms[..., None] * gaps).sum(1), atol=1e-6)


def parse_classical(text):
    model = parse(text)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 4))
    return model


PIPELINE = """g (float[3, 2] x) => (label, chances) {
    scaled = ai.onnx.ml.Scaler<offset=[1.0, 2.0], scale=[0.5, 2.0]>(x)
    best, scores = ai.onnx.ml.LinearClassifier<
        classlabels_strings=["no", "yes"], coefficients=[1.0, -1.0],
        intercepts=[0.0], post_transform="LOGISTIC">(scaled)
    label = Cast<to=8>(best)
    chances = ai.onnx.ml.ZipMap<classlabels_strings=["no", "yes"]>(scores)
}"""


def test_a_pipeline_gives_labels_and_scores(run):
    x = f32([5, 2], [1, 2], [1, 3])
    label, chances = run(parse_classical(PIPELINE), {"x": x})
    assert label.dtype == np.int64 and label.tolist() == [1, 0, 0]
    yes = 1 / (1 + np.exp([-2, 0, 2]))
    np.testing.assert_allclose(chances, np.c_[1 - yes, yes], rtol=1e-6)


@pytest.mark.parametrize("stored", ["onnx", "json", "mlir"])
@pytest.mark.parametrize("flags", [[], ["--output", "chances", "--output", "label"]])
def test_the_interface_lists_the_labels(build, tmp_path, stored, flags):
    path = save(parse_classical(PIPELINE), tmp_path)
    if stored != "onnx":
        gcomp(path, "-o", path := tmp_path / f"model.{stored}")
    listed = {b["name"]: b.get("labels") for b in build(path, *flags).buffers()}
    assert listed == {"x": None, "label": ["no", "yes"], "chances": ["no", "yes"]}


def test_labels_stay_with_their_output(build, tmp_path):
    text = """g (float[1, 2] x) => (a, b, plain) {
        a = ai.onnx.ml.ZipMap<classlabels_int64s=[1, 2]>(x)
        b = ai.onnx.ml.ZipMap<classlabels_strings=["p", "q"]>(x)
        plain = Identity(x)
    }"""
    buffers = build(save(parse_classical(text), tmp_path)).buffers()
    assert [b.get("labels") for b in buffers] == [None, [1, 2], ["p", "q"], None]


IN_A_BRANCH = """g (bool c, float[2] x) => (y) { y = If(c) <
    then_branch = a () => (p) { p = ai.onnx.ml.Binarizer(x) },
    else_branch = b () => (q) { q = Relu(x) }> }"""
IN_A_FUNCTION = """g (float[2] x) => (y) { y = local.F(x) }
    function F (x) => (y) { y = ai.onnx.ml.Binarizer(x) }"""


@pytest.mark.parametrize("text", [PIPELINE, IN_A_BRANCH, IN_A_FUNCTION])
def test_a_newer_opset_is_refused(tmp_path, text):
    model = parse_classical(text)
    model.opset_import[-1].version = 6
    result = gcomp(save(model, tmp_path), "-o", tmp_path / "model.o", status=1)
    assert "ai.onnx.ml up to opset 5" in result.stderr


def test_any_label_is_a_c_literal(tmp_path):
    names = ['a"b\\', "??/", "*/ é\n1", ""]
    numbers = [-(2**63), 2**63 - 1, 0, -1]
    model = parse_classical("""g (float[1, 4] x, float[1, 4] z) => (a, b) {
        a = ai.onnx.ml.ZipMap(x)
        b = ai.onnx.ml.ZipMap(z)
    }""")
    first, second = (node.attribute for node in model.graph.node)
    first.append(helper.make_attribute("classlabels_strings", names))
    second.append(helper.make_attribute("classlabels_int64s", numbers))
    gcomp(save(model, tmp_path), "-o", tmp_path / "model.o")
    (tmp_path / "main.c").write_text("""#include "model.h"
        #include <stdio.h>
        int main(void) {
          const char *names[] = MODEL_A_LABELS;
          const int64_t numbers[] = MODEL_B_LABELS;
          for (int i = 0; i < 4; ++i)
            printf("%s|%lld|", names[i], (long long)numbers[i]);
          return puts(model_info()) < 0;
        }\n""")
    sources = [tmp_path / "main.c", tmp_path / "model.o"]
    output = execute(*link(tmp_path, "-std=c99", *STRICT, *sources)).stdout
    *words, info = output.split("|")
    assert words == [str(word) for pair in zip(names, numbers) for word in pair]
    buffers = json.loads(info)["entries"][0]["buffers"]
    assert [buffer["labels"] for buffer in buffers[2:]] == [names, numbers]


def test_strings_of_the_model_pass_through_lookups(build, tmp_path):
    text = """g (int64[4] i) => (name, size, kind, hot, code)
        <string[4] classes = {"cat", "dog", "cat", "eel"}, int64[1] flat = {-1}> {
        picked = ai.onnx.ml.ArrayFeatureExtractor(classes, i)
        name = Reshape(picked, flat)
        size = ai.onnx.ml.LabelEncoder<
            keys_strings=["dog", "ox", "cat"], values_floats=[2.0, 3.0, 1.0],
            default_float=0.5>(name)
        kind = ai.onnx.ml.CategoryMapper<
            cats_int64s=[1, 3], cats_strings=["eel", "ant"], default_string="?">(i)
        hot = ai.onnx.ml.OneHotEncoder<cats_strings=["eel", "cat"]>(name)
        code = ai.onnx.ml.CategoryMapper<cats_int64s=[8], cats_strings=["eel"]>(kind)
    }"""
    model = build(save(parse_classical(text), tmp_path))
    y = model.named(i64(3, 2, 1, 0))
    labels = {b["name"]: np.array(b.get("labels")) for b in model.buffers()}
    assert labels["name"][y["name"]].tolist() == ["eel", "cat", "dog", "cat"]
    assert labels["kind"][y["kind"]].tolist() == ["ant", "?", "eel", "?"]
    assert y["size"].tolist() == [0.5, 1, 2, 1]
    assert y["hot"].tolist() == [[1, 0], [0, 1], [0, 0], [0, 1]]
    assert y["code"].tolist() == [-1, -1, 8, -1]


def test_an_unknown_category_can_be_a_status(build, tmp_path):
    text = """g (int64[2] x) => (y) {
        y = ai.onnx.ml.OneHotEncoder<cats_int64s=[1, 2], zeros=0>(x)
    }"""
    model = build(save(parse_classical(text), tmp_path))
    assert model.status(i64(2, 3)) == ERROR_ASSERT


SVM = "a, y = ml.SVMClassifier<classlabels_ints=[0, 1], vectors_per_class=[1, 1]"
BRANCH = "b () => (t) { t = Identity(s) }"


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Cast<to=7>(s)", "computes with 's', which has the element type string"),
        ("y = Equal(s, s)", "computes with 's'"),
        (f"y = If(c) <then_branch={BRANCH}, else_branch={BRANCH}>", "gives strings"),
        ("y = ml.Scaler<scale=[1.0, 2.0]>(x)", "1 or 3 entries in 'scale', found 2"),
        ("y = ml.Imputer(x)", "entries in 'imputed_value_floats', found 0"),
        ("y = ml.ZipMap<classlabels_int64s=[1]>(x)", "a score for each of 1 labels"),
        ("y = ml.ZipMap(x)", "expects labels in either"),
        ("y = ml.FeatureVectorizer(x)", "1 entries in 'inputdimensions'"),
        ("y = ml.LabelEncoder<values_int64s=[1]>(x)", "one attribute 'keys_*'"),
        (
            "y = ml.LabelEncoder<keys_int64s=[1], values_int64s=[1]>(x)",
            "keys of the type of its input f32[2,3]",
        ),
        (
            "y = ml.LabelEncoder<keys_floats=[1.0], values_int64s=[1, 2]>(x)",
            "a value for each of 1 keys",
        ),
        ("y = ml.LinearRegressor<coefficients=[1.0]>(x)", "[1,3] entries in 'coeff"),
        ("y = ml.LinearRegressor<targets=-1>(x)", "[-1,3] entries in 'coeff"),
        ("a, y = ml.LinearClassifier<classlabels_ints=[1]>(c)", "features of rank 1"),
        (f"{SVM}>(x)", "[2,3] entries in 'support_vectors', found 0"),
        ("y = ml.DictVectorizer(x)", "it reads a map"),
    ],
)
def test_errors(tmp_path, nodes, message):
    text = f"""g (float[2, 3] x, bool c) => (y) <string[1] s = {{"12"}}> {{
        {nodes.replace("ml.", "ai.onnx.ml.")}
    }}"""
    path = save(parse_classical(text), tmp_path)
    assert message in gcomp(path, "-o", tmp_path / "model.o", status=1).stderr
