"""Input past a limit is refused within seconds and under 2 GB of memory."""

import os
import resource

import pytest
from graphs import Graph, save
from harness import gcomp

MEMORY_CAP = 2 << 30
CPU_SECONDS = 20


def limit_resources():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def import_capped(path, status):
    # A sanitiser reserves far more address space than the cap.
    cap = None if os.environ.get("GCOMP_SANITIZED") else limit_resources
    output = path.with_name("out.json")
    return gcomp(path, "-o", output, status=status, preexec_fn=cap).stderr


def main_of(nodes, type="f32[]"):
    return (
        '{"gcomp": 1, "functions": [{"name": "main", '
        f'"inputs": [{{"name": "v0", "type": "{type}"}}], "nodes": [{nodes}]}}]}}'
    )


def nested_bodies(depth):
    opening = '{"op": "grad_mode", "enabled": true, "body": {"nodes": ['
    return main_of(opening * depth + "]}}" * depth)


def chain(op, count, uses=1):
    node = '{"op": "%s", "inputs": [%s], "outputs": ["v%d"]}'
    nodes = (node % (op, ",".join([f'"v{i}"'] * uses), i + 1) for i in range(count))
    return main_of(",".join(nodes))


def nested_text(depth):
    opening = "graph.grad_mode {enabled = true} : () -> () {\n"
    closing = "graph.yield }\n"
    return "func.func @main() {\n" + opening * depth + closing * depth + "return }"


EXCESSES = {
    "json nesting": (lambda: "[" * 10**7, "limit of 512"),
    "json values": (lambda: "[" + "0," * 2**25 + "0]", "more JSON values"),
    "json strings": (lambda: "[" + '"",' * 2**24 + "0]", "more JSON values"),
    "bodies": (lambda: nested_bodies(101), "limit of 100"),
    "nodes": (lambda: main_of("{}," * 10**6 + "{}"), "more nodes than the limit"),
    "rank": (lambda: main_of("", f"f32[{'1,' * 10**6}1]"), "32 axes"),
    "elements": (lambda: main_of("", "f32[4294967296,4294967296]"), "elements"),
    "written type": (lambda: main_of("", "(" * 10**6), "limit of 64"),
    "wrapped tuple": (lambda: chain("tuple", 1000), "limit of 64"),
    "doubling tuple": (lambda: chain("tuple", 60, uses=2), "more parts"),
    "text brackets": (lambda: nested_text(10**5), "limit of 512"),
    "text bodies": (lambda: nested_text(101), "limit of 100"),
    "text lists": (lambda: "func.func @f() [" + "0," * 2**24, "more entries"),
}


@pytest.mark.parametrize("name", EXCESSES)
def test_refused(tmp_path, name):
    make, message = EXCESSES[name]
    path = tmp_path / "model"
    path.write_text(make())
    assert message in import_capped(path, status=1)
    path.unlink()


def test_text_size(tmp_path):
    with open(tmp_path / "model", "w") as file:
        file.write('{"gcomp": 1' + " " * 100)
        file.truncate((1 << 30) + 1)
    assert "the limit is 1073741824" in import_capped(tmp_path / "model", status=1)


def test_npy_header_promises_too_much(tmp_path):
    header = b"{'descr': '<f8', 'fortran_order': True, 'shape': (65536, 65536)}"
    (tmp_path / "w.npy").write_bytes(
        b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header
    )
    g = Graph()
    g.constant(file="w.npy")
    assert "is cut off" in import_capped(save(g, tmp_path / "g.json"), status=1)


def chain_of_calls(count):
    call = '{"name": "f%d", "nodes": [{"op": "call", "callee": "f%d"}]}'
    functions = [call % (i, i + 1) for i in range(count)] + [f'{{"name": "f{count}"}}']
    text = ",".join(functions).replace('"f0"', '"main"')
    return f'{{"gcomp": 1, "functions": [{text}]}}'


WITHIN = {
    "bodies": lambda: nested_bodies(100),
    "text bodies": lambda: nested_text(100),
    "nodes": lambda: chain("neg", 100_000),
    "calls": lambda: chain_of_calls(50_000),
    "splat": lambda: main_of(
        '{"op": "constant", "type": "f64[65536,65536]", "value": 1, "outputs": ["c"]}'
    ),
}


@pytest.mark.parametrize("name", WITHIN)
def test_accepted(tmp_path, name):
    (tmp_path / "model").write_text(WITHIN[name]())
    assert import_capped(tmp_path / "model", status=0) == ""
