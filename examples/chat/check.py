"""Checks ./chat's tokens against Transformers, and its reply against ONNX Runtime."""

import subprocess
import sys

import numpy as np
import onnxruntime
from transformers import AutoTokenizer

PROMPT = "I'm in Zürich  (it's 21:45, x =  1 m² ½).\tWhy's the sky blue? 空"
# Both round activations to 8 bits, so a near tie may fall either way.
MARGIN = 0.5


def main() -> None:
    command = ["./chat", "-t", "0", "-n", "48", "-v"]
    chat = subprocess.run(
        command, input=PROMPT.encode(), capture_output=True, check=True
    )
    print(chat.stdout.decode(errors="replace"))
    tokens = [int(word) for word in chat.stderr.split()]

    tokenizer = AutoTokenizer.from_pretrained("built")
    turns = [
        {"role": "system", "content": "You are a helpful assistant."},
        {"role": "user", "content": PROMPT},
    ]
    prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True)[
        "input_ids"
    ]
    if tokens[: len(prompt)] != prompt:
        sys.exit(f"Transformers gives other tokens:\n{prompt}\nnot\n{tokens}")

    session = onnxruntime.InferenceSession("built/model.onnx")
    empty = np.zeros((1, 3, 0, 64), np.float32)
    inputs: dict[str, object] = {value.name: empty for value in session.get_inputs()}
    inputs["input_ids"] = np.array([tokens])
    inputs["attention_mask"] = np.ones((1, len(tokens)), np.int64)
    logits = session.run(["logits"], inputs)[0][0, len(prompt) - 1 : -1]
    reply = tokens[len(prompt) :]
    gaps = logits.max(1) - logits[range(len(reply)), reply]
    print(
        f"{(gaps == 0).sum()} of {len(reply)} tokens are ONNX Runtime's first choice."
    )
    if gaps.max() > MARGIN:
        sys.exit(f"One is {gaps.max():.2f} below it.")


if __name__ == "__main__":
    main()
