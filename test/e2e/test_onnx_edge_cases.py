"""Cases that other compilers got wrong, at -O0 and optimised, with operands given at
run time and as constants."""

import numpy as np
import pytest
from harness import ERROR_DIVIDE, ERROR_INDEX, OK
from onnx import TensorProto, helper
from onnx_graphs import Cases, Known, f32, i64, parse, save
from onnx_suite import assert_matches

NAN, INF = np.nan, np.inf
INT64_MAX = np.iinfo(np.int64).max
INT32_MIN = np.iinfo(np.int32).min


def i32(*values):
    return np.array(values, np.int32)


def add_nan_cases(c):
    for position in range(3):
        x = f32(1, -2, 3)
        x[position] = NAN
        ones = np.where(np.isnan(x), NAN, 1).astype(np.float32)
        for op, other in [("Max", 5), ("Min", -5)]:
            c.add(op, x, f32(other), gives=ones * other)
            c.add(op, f32(other), x, gives=ones * other)
        c.add("Relu", x, gives=np.maximum(x, 0))
        c.add("Clip", x, np.float32(0), np.float32(2), gives=np.clip(x, 0, 2))
        c.add("Tanh", x, gives=np.tanh(x))
        c.add("Sigmoid", x, gives=1 / (1 + np.exp(-x)))
        c.add("ReduceMax", x, gives=f32(NAN))
        c.add("ReduceMin", x, gives=f32(NAN))
        c.add("MaxPool", x[None, None], kernel_shape=[3], gives=f32([[NAN]]))
        c.add("ArgMax", x, gives=i64(position))
    c.add("Clip", f32(1), np.float32(NAN), gives=f32(NAN))
    for op in ["Elu", "Selu", "Softplus", "LeakyRelu", "HardSigmoid", "Sign", "Gelu"]:
        c.add(op, f32(NAN), gives=f32(NAN))


def test_operators(run):
    c = Cases(opset=21)
    add_nan_cases(c)

    c.add("Softmax", f32(0, -INF, 0), gives=f32(0.5, 0, 0.5))
    c.add("Softmax", f32(1e4, 1e4), gives=f32(0.5, 0.5))
    c.add("LogSoftmax", f32(1e4, -INF), gives=f32(0, -INF))
    rows = f32([-INF, -INF], [1e4, -INF], [INF, 0])
    c.add("ReduceLogSumExp", rows, Known([1]), keepdims=0, gives=f32(-INF, 1e4, INF))

    c.add("Tanh", f32(100), gives=f32(1))
    c.add("Sigmoid", f32(-200), gives=f32(0))
    c.add("Softplus", f32(200, -200), gives=f32(200, 0))
    c.add("Mish", f32(200, -200), gives=f32(200, 0))
    c.add("Elu", f32(200, -200), gives=f32(200, -1))
    c.add("Sin", f32(1e6), gives=f32(-0.3499935))

    c.add("Div", i32(7, -7, INT32_MIN), i32(-2, 2, -1), gives=i32(-3, -3, INT32_MIN))
    c.add("Mod", i32(7, -7, INT32_MIN), i32(-2, 2, -1), gives=i32(-1, 1, 0))
    c.add("Gather", f32(1, 2, 3, 4, 5), i64(-1, -3, 0), gives=f32(5, 3, 1))

    c.add("Cast", np.uint8([200]), to=TensorProto.FLOAT, gives=f32(200))
    c.add("Cast", i32(256), to=TensorProto.BOOL, gives=[True])
    c.add("Cast", f32(NAN, -INF), to=TensorProto.INT32, gives=i32(0, INT32_MIN))

    digits = np.arange(10)
    for start, end, step, result in [
        (9, 0, -3, i64(9, 6, 3)),
        (7, INT64_MAX, 1, i64(7, 8, 9)),
        (INT64_MAX, -INT64_MAX - 1, -4, i64(9, 5, 1)),
        (2, INT64_MAX, INT64_MAX, i64(2)),
        (5, 2, 1, i64()),
    ]:
        bounds = [Known([value]) for value in (start, end, 0, step)]
        c.add("Slice", digits, *bounds, gives=result)

    def zeros(*shape):
        return np.zeros(shape, np.float32)

    c.add("ReduceSum", zeros(2, 0, 4), Known([1]), gives=zeros(2, 1, 4))
    c.add("MatMul", zeros(2, 0), zeros(0, 3), gives=zeros(2, 3))
    c.add("Gemm", zeros(2, 0), zeros(0, 1), f32(4), gives=f32([4], [4]))
    c.add("Concat", zeros(0), f32([1, 2]), axis=1, gives=f32([1, 2]))
    c.check(run(c.model, c.inputs), rtol=1e-6, atol=1e-30)


@pytest.mark.parametrize("opset", [10, 22])
def test_no_window_starts_in_the_end_padding(run, opset):
    pool = "<kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (x)"
    text = f"""g (float[1,1,17] x) => (float[1,1,10] most, float[1,1,10] mean) {{
        most = MaxPool {pool}
        mean = AveragePool {pool}
    }}"""
    x = np.arange(17, dtype=np.float32).reshape(1, 1, 17)
    most, mean = run(parse(text, opset), {"x": x})
    assert most.tolist() == [[list(range(0, 17, 2))]]
    assert mean.tolist() == [[[0, *np.arange(1.5, 16, 2)]]]


def test_old_opsets_keep_their_meaning(run):
    c = Cases(opset=10)
    ones = np.ones((1, 2, 2), np.float32)
    c.add("Softmax", ones, gives=ones / 4)
    c.add("LogSoftmax", ones, gives=np.log(ones / 4))
    c.add("Hardmax", ones, gives=f32([[1, 0], [0, 0]]))
    c.add("Clip", f32(-3, INF), min=-1.0, gives=f32(-1, np.finfo(np.float32).max))
    c.add("Pad", f32(1), pads=[1, 0], value=7.0, gives=f32(7, 1))
    c.add("Squeeze", ones[:, :1], axes=[1], gives=ones[0, :1])
    c.add("ReduceSum", ones, axes=[2], keepdims=0, gives=f32([2, 2]))
    c.add("Resize", f32(0, 2), Known(f32(2)), mode="linear", gives=f32(0, 1, 2, 2))
    c.add("Resize", f32(1, 2, 3, 4), Known(f32(0.6)), gives=f32(1, 3))
    c.add("OneHot", i64(-1), Known(2), f32(0, 1), gives=f32([0, 0]))
    image = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
    c.add("RoiAlign", image, f32([0, 0, 2, 2]), i64(0), gives=f32([[[5]]]))
    c.check(run(c.model, c.inputs), rtol=1e-6)


def test_forms_before_opset_7(run):
    c = Cases(opset=6)
    x = f32([[1, -2], [3, -4]])
    c.add("Add", x, f32(10, 20), broadcast=1, axis=1, gives=f32([[11, 8], [23, 16]]))
    c.add("PRelu", x, f32(0.5, 2), gives=f32([[1, -1], [3, -8]]))
    c.add("Gemm", x[0], x[0], f32(1), broadcast=1, gives=x[0] @ x[0] + 1)
    c.add("Dropout", x, is_test=1, gives=x)
    c.add("Slice", x, starts=[1], ends=[2], axes=[2], gives=x[..., 1:])
    c.check(run(c.model, c.inputs), rtol=1e-6)


@pytest.mark.parametrize("imports", [(11, 13), (13, 11)])
def test_the_highest_import_of_a_domain_counts(run, imports):
    model = parse("g (float[1,2,2] x) => (y) { y = Softmax(x) }", opset=imports[0])
    model.opset_import.append(helper.make_opsetid("ai.onnx", imports[1]))
    assert (run(model, {"x": np.zeros((1, 2, 2), np.float32)})[0] == 0.5).all()


def test_large_odd_exponents_keep_the_sign(run):
    c = Cases(opset=21)
    bases = [-1, 1, -2, -0.5, -0.0, -INF]
    for dtype in [np.float16, np.float32, np.float64]:
        x = np.array(bases, dtype)
        for exponent in [
            np.int32(2**24 + 1),
            np.int64(2**53 + 1),
            np.uint64(2**64 - 1),
        ]:
            c.add("Pow", x, exponent, gives=np.array([-1, 1, -INF, 0, 0, -INF], dtype))
        reciprocals = np.array([-1, 1, 0, -INF, -INF, 0], dtype)
        c.add("Pow", x, np.int64(-(2**53) - 1), gives=reciprocals)
        c.add(
            "Pow", x, np.int64(2**53 + 2), gives=np.array([1, 1, INF, 0, 0, INF], dtype)
        )
        c.add("Pow", x, np.int64(3), gives=x * x * x)
    c.check(run(c.model, c.inputs), rtol=1e-6, atol=0)


def test_unpooling_counts_in_the_output_shape(run):
    text = """g (float[1,2,5,5] x) => (y) {
        pooled, where = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
        shape = Shape(x)
        y = MaxUnpool <kernel_shape = [2, 2], strides = [2, 2]> (pooled, where, shape)
    }"""
    x = np.arange(50, dtype=np.float32).reshape(1, 2, 5, 5)
    expected = np.zeros_like(x)
    expected[..., 1:4:2, 1:4:2] = x[..., 1:4:2, 1:4:2]
    np.testing.assert_array_equal(run(parse(text), {"x": x})[0], expected)


def test_quantising_zeros(run):
    model = parse("g (float[2] x) => (y, s, z) { y, s, z = DynamicQuantizeLinear(x) }")
    assert [y.tolist() for y in run(model, {"x": f32(0, 0)})] == [[0, 0], 1, 0]


def test_weights_belong_to_the_pool(run):
    c = Cases(opset=21)
    options = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0}
    options |= {"pool_int64s": [1, 2, 3, 1, 2], "ngram_counts": [0, 3]}
    options |= {"ngram_indexes": [2, 0, 1, 4], "weights": [10.0, 20.0, 30.0, 40.0]}
    for mode, expected in [
        ("TF", f32(1, 1, 2, 0, 1)),
        ("IDF", f32(20, 30, 10, 0, 40)),
        ("TFIDF", f32(20, 30, 20, 0, 40)),
    ]:
        c.add("TfIdfVectorizer", i64(1, 1, 2, 3), mode=mode, gives=expected, **options)
    c.check(run(c.model, c.inputs))


def test_quantised_pools_count_whole_windows(run):
    c = Cases(opset=21)
    quantisation = [np.float32(1), np.uint8(0)] * 2

    def add(x, **options):
        options |= {"domain": "com.microsoft", "ceil_mode": 1}
        c.add("QLinearAveragePool", x, *quantisation, **options)

    # Multiples of every count leave nothing to round.
    image = (np.arange(42).reshape(1, 1, 6, 7) % 7 * 36).astype(np.uint8)
    for flag in [1, 0]:
        window = {"kernel_shape": [2], "strides": [2]}
        add(np.uint8([[[10, 10, 10]]]), count_include_pad=flag, **window)
        window = {"kernel_shape": [3, 3], "strides": [2, 3], "pads": [1, 0, 1, 1]}
        add(image, count_include_pad=flag, **window)
    outputs = run(c.model, c.inputs)
    c.check(outputs)
    assert outputs[0].tolist() == [[[10, 5]]]


def test_unusual_but_valid_forms(run):
    c = Cases(opset=29)
    statistics = [f32(2), f32(1), f32(3), f32(4)]
    c.add("BatchNormalization", f32(1, 5), *statistics, epsilon=0.0, gives=f32(-1, 3))

    flags, updates = np.bool_([0, 0, 1, 1]), np.bool_([1, 0, 1, 0, 1])
    indices = i64(0, 0, 2, 3, 3)
    for reduction in ["add", "max", "mul", "min"]:
        result = np.bool_([1, 0, 1, 1] if reduction in ("add", "max") else [0, 0, 1, 0])
        options = {"reduction": reduction, "gives": result}
        c.add("ScatterElements", flags, indices, updates, **options)
        c.add("ScatterND", flags, indices[:, None], updates, **options)

    x, wholes = f32(1, 2), f32([10, 20], [30, 40])
    c.add("ScatterND", x, i64(), wholes[0], gives=wholes[0])
    c.add("ScatterND", x, i64([], []), wholes, reduction="add", gives=f32(41, 62))
    c.add("ScatterND", x, i64().reshape(0, 1), f32(), gives=x)
    c.check(run(c.model, c.inputs), rtol=1e-6)


def test_small_values_keep_their_digits(run):
    c = Cases(opset=29)
    x = f32(-1e-8, -1e-4)
    c.add("Elu", x, gives=np.expm1(x))
    c.add("Celu", x, alpha=2.0, gives=2 * np.expm1(x / 2))
    c.add("Selu", x, alpha=2.0, gamma=3.0, gives=6 * np.expm1(x))
    c.check(run(c.model, c.inputs), rtol=1e-6, atol=0)


def test_a_remainder_of_zero_has_the_sign_of_the_divisor(run):
    model = parse("g (float[4] a, float[4] b) => (y) { y = Mod(a, b) }", opset=28)
    (y,) = run(model, {"a": f32(0, -0.0, 4, -4), "b": f32(-2, 2, -2, 2)})
    assert y.tobytes() == f32(-0.0, 0, -0.0, 0).tobytes()


def test_second_consumer_and_pass_through(run):
    text = """g (float[1,1,4] x) => (y, p, x, c, y) <float[2] c = {5, 6}> {
        p = MaxPool <kernel_shape = [2], strides = [2]> (x)
        r = Relu(p)
        y = Add(p, r)
    }"""
    x = f32([[-3, -1, 2, 4]])
    y, p = f32([[-1, 8]]), f32([[-1, 4]])
    for actual, expected in zip(run(parse(text), {"x": x}), [y, p, x, f32(5, 6), y]):
        assert_matches(actual, expected, rtol=0, atol=0)


def test_faults_give_a_status(prepare):
    for op, operands, status in [
        ("Div", [i32(1), i32(0)], ERROR_DIVIDE),
        ("Gather", [f32(1, 2, 3, 4, 5), i64(5)], ERROR_INDEX),
    ]:
        c = Cases(opset=21)
        c.add(op, *operands, gives=0)
        model, inputs = prepare(c.model, c.inputs)
        assert model.status(inputs) == status


@pytest.mark.parametrize("flags", [["-O0"], []], ids=["O0", "optimised"])
def test_an_index_cannot_reach_a_neighbouring_row(build, tmp_path, flags):
    text = """g (float[3,4] x, int64[2,1] a, int64[2,1] b, int64[1,2] c, int64[1,2] d)
        => (p, q, r, s) <float[2,1] two = {1, 2}, float[1] one = {1}> {
        p = GatherElements <axis = 1> (x, a)
        q = ScatterElements <axis = 1> (x, b, two)
        r = GatherND(x, c)
        s = ScatterND(x, d, one)
    }"""
    model = build(save(parse(text), tmp_path), *flags)

    def status(name, index):
        inputs = {key: i64([0], [0]) for key in "ab"} | {k: i64([1, 0]) for k in "cd"}
        inputs[name].flat[1] = index
        return model.status(inputs | {"x": np.zeros((3, 4), np.float32)})

    for name in "abcd":
        statuses = [status(name, index) for index in (-5, -4, 3, 4)]
        assert statuses == [ERROR_INDEX, OK, OK, ERROR_INDEX], name


def test_control_flow(run):
    counting = """<body = b (i, c, s) => (c, next, s) { next = Add(s, one) }>"""
    text = f"""g (float zero, float one, float[2] a, float[2] b, int64 three,
                  int64 most, int64 million, bool yes)
        => (last, rows, unrun, no_rows, ended, left, right, same1, same2, captured,
            nested, many)
        <int64 known3 = {{3}}, int64 known0 = {{0}}, float five = {{5}},
         float[2] deep = {{100, 200}}, int64 first = {{0}}> {{
        last, rows = Loop(known3, "", zero) {counting}
        unrun, no_rows = Loop(known0, "", zero) {counting}
        ended = Loop(most, yes, zero) <body = b (i, c, s) => (more, next) {{
            next = Add(s, one)
            more = Less(next, five)
        }}>
        left, right = Loop(three, yes, a, b) <body = b (i, c, p, q) => (c, q, p) {{}}>
        same1, same2, captured = Loop(three, yes, a, b, a)
            <body = b (i, c, p, q, r) => (c, sum, sum, b) {{ sum = Sum(p, q, r) }}>
        nested = Loop(three, yes, a) <body = b (i, c, s) => (c, next) {{
            opening = Equal(i, first)
            step = If(opening) <then_branch = t () => (u) {{ u = Add(b, deep) }},
                                else_branch = e () => (v) {{ v = Neg(b) }}>
            next = Add(s, step)
        }}>
        many = Loop(million, yes, a) <body = b (i, c, s) => (c, next) {{
            temporary = Add(s, b)
            largest = ReduceMax(temporary)
            back = Sub(temporary, largest)
            next = Abs(back)
        }}>
    }}"""
    a, b = f32(1, 2), f32(10, 20)
    inputs = {"zero": np.float32(0), "one": np.float32(1), "a": a, "b": b}
    inputs |= {"three": 3, "most": INT64_MAX, "million": 1_000_000, "yes": True}
    outputs = run(parse(text), {k: np.asarray(v) for k, v in inputs.items()})
    assert [output.tolist() for output in outputs] == [
        *[3, [0, 1, 2]],
        *[0, []],
        5,
        *[[10, 20], [1, 2]],
        *[[78, 156], [78, 156], [10, 20]],
        [91, 182],
        [0, 1],  # It alternates with [11, 0].
    ]
