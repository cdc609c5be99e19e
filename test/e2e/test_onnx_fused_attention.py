"""ONNX Runtime's transformer ops, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from harness import ERROR_INDEX, ERROR_SIZE, OK, gcomp
from onnx_graphs import Cases, Known, run_onnxruntime, save
from onnx_suite import assert_matches

BATCH, HEADS, GROUPS, SIZE = 2, 4, 2, 16
WIDTH, GROUP_WIDTH = HEADS * SIZE, GROUPS * SIZE
LEVELS = pytest.mark.parametrize("flags", [["-O0"], []], ids=["O0", "optimised"])


def i32(*values):
    return np.array(values, np.int32)


@pytest.fixture
def normal():
    random = np.random.default_rng(0)
    return lambda *shape: random.normal(size=shape).astype(np.float32)


class RuntimeCases(Cases):
    def __init__(self):
        super().__init__(22)

    def add(self, op, *operands, domain="com.microsoft", **attributes):
        super().add(op, *operands, domain=domain, **attributes)

    def check_with(self, build, folder, flags):
        self.check(
            build(save(self.model, folder), *flags)(self.inputs), rtol=1e-4, atol=1e-5
        )


@LEVELS
def test_group_query_attention(normal, build, tmp_path, flags):
    c = RuntimeCases()
    tables = [normal(12, SIZE // 2), normal(12, SIZE // 2)]

    def add(count, past, lengths, *more, packed=False, **attributes):
        batch = len(lengths)
        rows = [normal(batch, count, w) for w in (WIDTH, GROUP_WIDTH, GROUP_WIDTH)]
        if packed:
            rows = [np.concatenate(rows, -1), None, None]
        cache = [normal(batch, GROUPS, past, SIZE) if past else None for _ in "kv"]
        total = Known(np.int32(max(lengths)))
        operands = [*rows, *cache, i32(*lengths) - 1, total, *more]
        heads = {"num_heads": HEADS, "kv_num_heads": GROUPS}
        c.add("GroupQueryAttention", *operands, outputs=3, **heads, **attributes)

    add(5, 0, [5, 5], *tables, do_rotary=1, packed=True)
    add(3, 4, [7], *tables, do_rotary=1, rotary_interleaved=1, scale=0.3)
    add(3, 4, [7], local_window_size=2, softcap=1.5)
    add(1, 4, [5, 5], *tables, np.array([[9], [2]]), do_rotary=1, smooth_softmax=1)
    add(1, 4, [5, 5], None, None, None, normal(BATCH, 1, 1, 5), normal(HEADS))
    add(2, 0, [2], causal=0)
    c.check_with(build, tmp_path, flags)


@LEVELS
def test_attention_of_equal_heads(normal, build, tmp_path, flags):
    c = RuntimeCases()
    flags_of_keys = (normal(BATCH, 3, 7) > -0.5).astype(np.int32)
    for mask in [
        None,
        i32(7, 4),
        i32(7, 6, 0, 2),
        flags_of_keys[:, 0].copy(),
        flags_of_keys,
    ]:
        projection = [normal(BATCH, 3, 5), normal(5, 3 * WIDTH) / 3, normal(3 * WIDTH)]
        past = normal(2, BATCH, HEADS, 4, SIZE)
        for causal in (0, 1):
            options = {"num_heads": HEADS, "unidirectional": causal}
            c.add("Attention", *projection, mask, past, outputs=2, **options)
            if mask is None or mask.shape != (4,):
                rows = [normal(BATCH, 3, WIDTH) for _ in "qkv"]
                operands = [*rows, projection[2], mask, normal(1, HEADS, 3, 7), *past]
                c.add("MultiHeadAttention", *operands, outputs=3, **options)
    cached = [normal(BATCH, HEADS, 6, SIZE) for _ in "kv"]
    c.add(
        "MultiHeadAttention",
        rows[0],
        *cached,
        projection[2],
        num_heads=HEADS,
        scale=0.1,
    )
    sizes = {"num_heads": 2, "qkv_hidden_sizes": [8, 8, 4]}
    c.add("Attention", projection[0], normal(5, 20), normal(20), **sizes)
    c.check_with(build, tmp_path, flags)


def test_packed_inputs_of_multi_head_attention(normal, build, tmp_path):
    """ONNX Runtime has these on GPUs only."""
    c = RuntimeCases()
    packed = normal(BATCH, 3, HEADS, 3, SIZE)
    rows = [packed[:, :, :, i].reshape(BATCH, 3, WIDTH) for i in range(3)]
    c.add("MultiHeadAttention", *rows, num_heads=HEADS)
    (y,) = c.expected.values()
    c.add("MultiHeadAttention", packed, num_heads=HEADS, gives=y)
    c.add(
        "MultiHeadAttention",
        rows[0],
        packed[:, :, :, 1:].copy(),
        num_heads=HEADS,
        gives=y,
    )
    c.check_with(build, tmp_path, [])


def test_rotations_and_norms(normal, build, tmp_path):
    c = RuntimeCases()
    x, positions = normal(BATCH, 3, WIDTH), np.array([[4, 0, 2], [1, 1, 8]])
    tables = [normal(9, SIZE // 2) for _ in "cs"]
    c.add("RotaryEmbedding", x, positions, *tables)
    c.add(
        "RotaryEmbedding",
        normal(BATCH, 2, 3, SIZE),
        np.array([5]),
        *tables,
        interleaved=1,
    )
    c.add(
        "RotaryEmbedding", x, positions, *tables, num_heads=2, rotary_embedding_dim=SIZE
    )
    c.add(
        "RotaryEmbedding",
        x,
        positions,
        *tables,
        num_heads=HEADS,
        rotary_embedding_dim=4,
    )
    scale, shift = normal(WIDTH), normal(WIDTH)
    c.add("SimplifiedLayerNormalization", x, scale, domain="", axis=-1, epsilon=0.1)
    c.add("SkipSimplifiedLayerNormalization", x, normal(*x.shape), scale, shift)
    ids = positions.astype(np.int32)
    embeddings = [ids, ids % 2, normal(9, WIDTH), normal(9, WIDTH), normal(2, WIDTH)]
    for more in [[], [i32([1, 1, 0], [1, 0, 0]), ids]]:
        c.add("EmbedLayerNormalization", *embeddings, scale, shift, *more, outputs=3)
    c.check_with(build, tmp_path, [])


@pytest.mark.parametrize("batch", [1, 2])
def test_a_cache_that_grows_in_pieces(normal, build, tmp_path, batch):
    """As ONNX Runtime's model builder writes it."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 22, "com.microsoft" : 1]>
        g (float[{batch},new,{WIDTH + 2 * GROUP_WIDTH}] x, int64[{batch},total] mask,
           float[{batch},{GROUPS},past,{SIZE}] past_k,
           float[{batch},{GROUPS},past,{SIZE}] past_v,
           float[40,{SIZE // 2}] cos, float[40,{SIZE // 2}] sin)
          => (y, present_k, present_v) <int64[1] axes = {{1}}, int64 one = {{1}}> {{
            lengths = ReduceSum <keepdims = 0> (mask, axes)
            ends = Sub(lengths, one)
            last = Cast <to = 6> (ends)
            shape = Shape(mask)
            width = Gather(shape, one)
            total = Cast <to = 6> (width)
            y, present_k, present_v = com.microsoft.GroupQueryAttention
                <num_heads = {HEADS}, kv_num_heads = {GROUPS}, do_rotary = 1>
                (x, "", "", past_k, past_v, last, total, cos, sin)
        }}""")
    ranges = [
        "--dim",
        "new=1..20,past=0..40,total=1..40",
        "--state",
        "past_*=present_*",
    ]
    compiled = build(save(model, tmp_path), *ranges)
    inputs = {name: normal(batch, GROUPS, 0, SIZE) for name in ("past_k", "past_v")}
    inputs |= {"cos": normal(40, SIZE // 2), "sin": normal(40, SIZE // 2)}
    mask = np.ones((batch, 0), np.int64)
    # ONNX Runtime continues a batch one token at a time only.
    for count in [19, 1, 1] if batch > 1 else [19, 1, 13, 7]:
        past = mask.shape[1]
        mask = np.pad(mask, [(0, 0), (0, count)], constant_values=1)
        if past == 0:
            mask[1:, -3:] = 0
        inputs |= {"x": normal(batch, count, WIDTH + 2 * GROUP_WIDTH), "mask": mask}
        y, *cache = run_onnxruntime(model, inputs)
        found = compiled.named(inputs, sizes={"past": past})
        for i, length in enumerate(mask.sum(1)):
            live = length if past == 0 else count
            assert_matches(found["y"][i, :live], y[i, :live], rtol=1e-4, atol=1e-5)
            for name, rows in zip(["past_k", "past_v"], cache, strict=True):
                assert_matches(
                    found[name][i, :, :length],
                    rows[i, :, :length],
                    rtol=1e-5,
                    atol=1e-6,
                )
                rows[i, :, length:] = np.nan
                inputs[name] = rows


def program(signature, nodes, outputs="y"):
    return onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 22, "com.microsoft" : 1]>
        g ({signature}) => ({outputs}) <int32 eight = {{8}}> {{ {nodes} }}""")


GQA = "com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1"
MHA = "com.microsoft.MultiHeadAttention <num_heads = 2, unidirectional = 1>"
ROWS = """float[1,3,32] q, float[1,t,16] k, float[1,1,8,16] past, int32[1] last"""


@pytest.mark.parametrize(
    ("node", "keys", "message"),
    [
        (MHA + "(q, wide, wide)", 4, "no more new keys than queries"),
        (GQA + "> (q, k, k, past, past, last, eight)", 1, "as many new keys as"),
        (
            GQA + ', v_quant_type = "PER_TENSOR"> (q, k, k, past, past, last, eight)',
            3,
            "v_quant_type",
        ),
        (
            "com.microsoft.RotaryEmbedding <num_heads = 2> (q, last, table, table)",
            3,
            "tables as wide as",
        ),
    ],
)
def test_refusals(tmp_path, node, keys, message):
    model = program(ROWS + ", float[1,t,32] wide, float[9,4] table", "y = " + node)
    flags = ["--dim", f"t={keys}", "-o", tmp_path / "y.o"]
    assert message in gcomp(save(model, tmp_path), *flags, status=1).stderr


def test_the_number_of_new_keys_is_checked(normal, build, tmp_path):
    model = program(ROWS, f"y = {GQA}> (q, k, k, past, past, last, eight)")
    compiled = build(save(model, tmp_path), "--dim", "t=0..3")
    q, past = normal(1, 3, 32), normal(1, 1, 8, 16)
    statuses = [compiled.status(q, normal(1, t, 16), past, [7]) for t in (0, 1, 3)]
    assert statuses == [OK, ERROR_SIZE, OK]


def test_a_position_is_not_negative(normal, build, tmp_path):
    node = "y = com.microsoft.RotaryEmbedding(x, ids, table, table)"
    model = program("float[1,2,8] x, int64[1,2] ids, float[9,4] table", node)
    compiled = build(save(model, tmp_path))
    assert compiled.status(normal(1, 2, 8), [[-1, 2]], normal(9, 4)) == ERROR_INDEX


def test_lengths_from_one_tensor_stay_apart(normal, build, tmp_path):
    nodes = f"""found = NonZero(last)
        y = {GQA}> (x, "", "", past, past, last, eight)
        again = NonZero(last)"""
    signature = "float[2,1,64] x, float[2,1,8,16] past, int32[2] last"
    model = program(signature, nodes, "found, y, again")
    inputs = {"x": normal(2, 1, 64), "past": normal(2, 1, 8, 16), "last": i32(7, 5)}
    found, y, again = build(save(model, tmp_path))(inputs)
    assert found.tolist() == again.tolist() == [[0, 1]]
    alone = program(signature, f'y, k, v = {GQA}> (x, "", "", past, past, last, eight)')
    assert_matches(y, run_onnxruntime(alone, inputs)[0], rtol=1e-4, atol=1e-5)


def test_a_padding_mask_keeps_the_kernel(normal, build, tmp_path):
    model = program(
        "float[2,s,32] x, int32[2,s] mask", f'y = {MHA} (x, x, x, "", mask)'
    )
    flags = ["--dim", "s=1..30", "--print-after", "form-attention"]
    compiled = build(save(model, tmp_path), *flags)
    assert "exec.attention" in compiled.stderr
    inputs = {"x": normal(2, 5, 32), "mask": i32([1, 1, 1, 0, 0], [1, 0, 1, 1, 1])}
    (expected,) = run_onnxruntime(model, inputs)
    assert_matches(compiled(inputs)[0], expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("keys", ["t=8", "t=8..20"])
def test_sinks_get_a_remark(build, tmp_path, keys):
    node = f'y = {GQA}, smooth_softmax = 1> (x, "", "", past, past, last, eight)'
    model = program("float[1,3,64] x, float[1,1,t,16] past, int32[1] last", node)
    assert "sinks" in build(save(model, tmp_path), "--dim", keys, "--remarks").stderr


def test_a_cache_of_f16_is_updated_in_its_type(normal, build, tmp_path):
    signature = """float16[1,1,64] x, float16[1,1,999,16] past_k,
        float16[1,1,999,16] past_v, int32[1] last"""
    node = f'y, present_k, present_v = {GQA}> (x, "", "", past_k, past_v, last, eight)'
    model = program(signature, node, "y, present_k, present_v")
    flags = ["--state", "past_*=present_*", "--print-after", "form-attention"]
    compiled = build(save(model, tmp_path), *flags)
    assert "999x16xf32" not in compiled.stderr
    inputs = {name: normal(1, 1, 999, 16).astype("e") for name in ("past_k", "past_v")}
    inputs |= {"x": normal(1, 1, 64).astype("e"), "last": i32(7)}
    found = compiled.named(inputs)
    y, keys, _ = run_onnxruntime(model, inputs)
    assert_matches(found["y"], y, rtol=2e-3, atol=2e-3)
    np.testing.assert_array_equal(found["past_k"][:, :, :8], keys[:, :, :8])
