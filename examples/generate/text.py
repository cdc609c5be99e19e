"""Runs ./generate on a prompt, and with --check compares it with PyTorch."""

import argparse
import subprocess
import sys

import torch
from export import MODEL
from transformers import AutoModelForCausalLM, AutoTokenizer


def generate_in_pytorch(prompt: list[int], count: int) -> list[int]:
    model = AutoModelForCausalLM.from_pretrained(MODEL).eval()
    tokens = list(prompt)
    with torch.no_grad():
        for _ in range(count):
            tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
    return tokens[len(prompt) :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--count", type=int, default=32, help="tokens to generate")
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    prompt = tokenizer.encode(options.prompt)
    command = ["./generate", *map(str, [options.count, *prompt])]
    result = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if result.returncode != 0:
        sys.exit(result.returncode)
    tokens = [int(word) for word in result.stdout.split()]
    print(tokenizer.decode(prompt + tokens))

    if options.check:
        expected = generate_in_pytorch(prompt, options.count)
        if tokens != expected:
            sys.exit(f"PyTorch gives other tokens:\n{expected}\nnot\n{tokens}")
        print(f"All {len(tokens)} tokens are the same as PyTorch's.")


if __name__ == "__main__":
    main()
