#!/usr/bin/env python3
"""Derives the JSON reader's op table, the JSON Schema and docs/ops.md from ODS.

scripts/generate_ops.py table OUT     the C++ table; the build runs this
scripts/generate_ops.py docs          rewrites the two files under docs/
scripts/generate_ops.py check         fails if they are out of date
"""

import argparse
import json
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FAMILIES = {
    "ElementwiseOps": "Elementwise ops",
    "TensorOps": "Tensor ops",
    "TreeOps": "Decision trees",
    "ControlOps": "Control flow",
}
ELEMENTS = ["f16", "bf16", "f32", "f64", "bool"] + [
    f"{sign}{width}" for sign in "iu" for width in (8, 16, 32, 64)
]
# By storage class: the reader's kind, the words in the docs, and the schema.
KINDS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "IntegerAttr": ("Int", "integer", {"type": "integer"}),
    "DenseI64ArrayAttr": ("Ints", "integers", {"$ref": "#/$defs/integers"}),
    "SizesAttr": ("Size", "size", {"type": ["integer", "string"]}),
    "Attribute": ("Sizes", "sizes", {"$ref": "#/$defs/shape"}),
    "BoolAttr": ("Bool", "boolean", {"type": "boolean"}),
    "StringAttr": ("String", "string", {"type": "string"}),
    "TypeAttr": ("Element", "element type", {"enum": ELEMENTS}),
    "FlatSymbolRefAttr": ("Callee", "name", {"$ref": "#/$defs/name"}),
    "ElementsAttr": ("Tensor", "", {}),
}


@dataclass
class Attribute:
    name: str
    storage: str
    required: bool
    default: str | None


@dataclass
class Op:
    name: str
    family: str
    summary: str
    description: str
    inputs: list[str]
    variadic: bool
    attributes: list[Attribute]
    bodies: list[str]


def read_attribute(name: str, record: dict[str, Any]) -> Attribute:
    storage = record["storageType"].strip().rpartition("::")[2]
    if storage not in KINDS:
        sys.exit(f"the attribute '{name}' is a {storage}, which has no JSON form")
    default = record["defaultValue"] or None
    # In JSON, `callee` also names the closure that is otherwise an operand.
    required = name == "callee" or not (record["isOptional"] or default)
    return Attribute(name, storage, required, default)


def read_op(family: str, record: dict[str, Any], records: dict[str, Any]) -> Op:
    arguments = [
        (name, records[arg["def"]]) for arg, name in record["arguments"]["args"]
    ]
    operands = [(n, r) for n, r in arguments if "Attr" not in r["!superclasses"]]
    return Op(
        name=record["opName"],
        family=family,
        summary=record["summary"],
        description=" ".join(record["description"].split()),
        inputs=[name for name, _ in operands],
        variadic=any("Variadic" in r["!superclasses"] for _, r in operands),
        attributes=[
            read_attribute(n, r) for n, r in arguments if "Attr" in r["!superclasses"]
        ],
        bodies=[name.removesuffix("_body") for _, name in record["regions"]["args"]],
    )


def read_ops(llvm: Path) -> list[Op]:
    """The ops that are nodes, by family and then by name."""
    ops = []
    for family in FAMILIES:
        source = ROOT / "include/gcomp/Dialect/Graph" / f"{family}.td"
        includes = [f"-I{ROOT / 'include'}", f"-I{llvm / 'include'}"]
        command = [str(llvm / "bin/llvm-tblgen"), "--dump-json", *includes, str(source)]
        records = json.loads(subprocess.check_output(command))
        found = [records[name] for name in records["!instanceof"]["Graph_Op"]]
        for record in sorted(found, key=lambda record: record["opName"]):
            if record["opName"] != "yield":
                ops.append(read_op(family, record, records))
    return ops


def format_table(ops: list[Op]) -> str:
    def braces(items: list[str]) -> str:
        return "{" + ", ".join(items) + "}"

    rows = []
    for op in ops:
        attributes = [
            braces(
                [
                    json.dumps(a.name),
                    f"AttributeKind::{KINDS[a.storage][0]}",
                    json.dumps(a.required),
                ]
            )
            for a in op.attributes
        ]
        fields = [
            json.dumps(op.name),
            braces([json.dumps(name) for name in op.inputs]),
            json.dumps(op.variadic),
            braces(attributes),
            braces([json.dumps(name) for name in op.bodies]),
        ]
        rows.append(braces(fields) + ",\n")
    return "".join(rows)


def reference(name: str) -> dict[str, str]:
    return {"$ref": f"#/$defs/{name}"}


def list_of(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item}


def closed_object(required: list[str], **keys: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "required": required,
        "properties": keys,
        "additionalProperties": False,
    }


def op_schema(op: Op) -> dict[str, Any]:
    fewest = len(op.inputs) - op.variadic
    inputs = {"minItems": fewest} | ({} if op.variadic else {"maxItems": fewest})
    keys: dict[str, Any] = {"op": True, "name": True, "inputs": inputs, "outputs": True}
    keys |= {body: reference("body") for body in op.bodies}
    required = op.bodies + (["inputs"] if fewest else [])
    if op.name == "constant":
        text = {"type": "string"}
        keys |= {"value": reference("elements"), "type": text}
        keys |= {"base64": text, "file": text, "key": text}
        sources = [["type", "value"], ["type", "base64"], ["file"]]
        return closed_object([], **keys) | {"oneOf": [{"required": s} for s in sources]}
    for a in op.attributes:
        keys[a.name] = KINDS[a.storage][2]
        required += [a.name] if a.required else []
    return closed_object(required, **keys)


def format_schema(ops: list[Op]) -> str:
    name = reference("name")
    literal = {"type": ["number", "boolean"]}
    named_output = closed_object(["value"], value=name, name=name, state=name)
    named_output["properties"]["labels"] = list_of({"type": ["integer", "string"]})
    body = {
        "inputs": list_of(
            closed_object(["name", "type"], name=name, type={"type": "string"})
        ),
        "nodes": list_of(reference("node")),
        "outputs": list_of(name),
    }
    function = body | {
        "name": name,
        "export": {"type": "boolean"},
        "outputs": list_of({"anyOf": [name, named_output]}),
    }
    special = {"enum": ["nan", "inf", "-inf"]}
    definitions: dict[str, Any] = {
        "name": {"type": "string", "minLength": 1},
        "integers": list_of({"type": "integer"}),
        "shape": list_of({"type": ["integer", "string"]}),
        "elements": {"anyOf": [literal, special, list_of(reference("elements"))]},
        "function": closed_object(["name"], **function),
        "body": closed_object([], **body),
        "node": {
            "type": "object",
            "required": ["op"],
            "properties": {
                "op": {"enum": [op.name for op in ops]},
                "name": {"type": "string"},
                "inputs": list_of({"anyOf": [name, literal]}),
                "outputs": list_of(name),
            },
            "allOf": [
                {
                    "if": {"properties": {"op": {"const": op.name}}},
                    "then": reference(f"op.{op.name}"),
                }
                for op in ops
            ],
        },
    }
    for op in ops:
        definitions[f"op.{op.name}"] = {"description": op.summary} | op_schema(op)
    keys = {"$schema": True, "gcomp": {"const": 1}}
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$comment": "Generated by scripts/generate_ops.py from the op definitions.",
        "title": "gcomp graph, format 1",
    } | closed_object(
        ["gcomp", "functions"], **keys, functions=list_of(reference("function"))
    )
    # A line for each definition keeps the file short and its changes legible.
    head = [f"  {json.dumps(k)}: {json.dumps(v)},\n" for k, v in schema.items()]
    rest = [f"    {json.dumps(k)}: {json.dumps(v)}" for k, v in definitions.items()]
    return "{\n" + "".join(head) + '  "$defs": {\n' + ",\n".join(rest) + "\n  }\n}\n"


def describe_keys(op: Op) -> str:
    if op.name == "constant":
        return "see [Constants](graph-format.md#constants)"
    keys = []
    for a in op.attributes:
        presence = f", default `{a.default}`" if a.default else ", optional"
        keys.append(
            f"`{a.name}` ({KINDS[a.storage][1]}{'' if a.required else presence})"
        )
    return "<br>".join(keys + [f"`{body}` (body)" for body in op.bodies])


def format_docs(ops: list[Op]) -> str:
    text = textwrap.dedent("""\
        # Ops

        <!-- Generated by scripts/generate_ops.py from the op definitions. -->

        Each op is a node of the [JSON format](graph-format.md), and `graph.NAME` in
        MLIR text. Elementwise ops broadcast as NumPy does, and element types never mix
        without a `cast`. A negative axis counts from the end. Sums of `f16` and `bf16`
        are kept in `f32` and rounded once; the sum in a mean of integers is kept
        in 64 bits.
        """)
    for family, title in FAMILIES.items():
        text += f"\n## {title}\n\n| Op | Inputs | Keys | Meaning |\n"
        text += "| --- | --- | --- | --- |\n"
        for op in (op for op in ops if op.family == family):
            inputs = ", ".join(op.inputs) + ("..." if op.variadic else "")
            meaning = op.summary + (f". {op.description}" if op.description else "")
            cells = [f"`{op.name}`", inputs, describe_keys(op), meaning]
            text += "| " + " | ".join(c.replace("|", "\\|") for c in cells) + " |\n"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["table", "docs", "check"])
    parser.add_argument("output", nargs="?", type=Path)
    parser.add_argument("--llvm", type=Path, default=Path("/usr/lib/llvm-22"))
    arguments = parser.parse_args()
    ops = read_ops(arguments.llvm)
    if arguments.action == "table":
        arguments.output.write_text(format_table(ops))
        return
    for name, text in {
        "docs/ops.md": format_docs(ops),
        "docs/graph.schema.json": format_schema(ops),
    }.items():
        if arguments.action == "docs":
            (ROOT / name).write_text(text)
        elif (ROOT / name).read_text() != text:
            sys.exit(f"{name} is out of date; run 'scripts/generate_ops.py docs'")


if __name__ == "__main__":
    main()
