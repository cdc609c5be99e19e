"""Prints a byte-level BPE tokenizer for tokenizer.c: tokens.py tokenizer.json

The first line has the numbers of tokens and of merges. A line for each token gives
its length and its bytes in hex, and one for each merge, best first, three tokens:
left, right and joined. Each further line gives the kind and the length of a run of
Unicode characters, since C's own classes differ from the tokenizer's.
"""

import itertools
import json
import sys
import unicodedata
from pathlib import Path

# The file writes a printable byte as itself, and the others from U+0100 on.
PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
OTHERS = [byte for byte in range(256) if byte not in PRINTABLE]
BYTES = {chr(b): b for b in PRINTABLE} | {chr(256 + i): b for i, b in enumerate(OTHERS)}


def classify(code: int) -> str:
    """Z for a space, L for a letter, N for a number, and O for any other."""
    kind = "Z" if chr(code) in "\t\n\v\f\r\x85" else unicodedata.category(chr(code))[0]
    return kind if kind in "ZLN" else "O"


if __name__ == "__main__":
    model = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))["model"]
    numbers = model["vocab"]
    print(len(numbers), len(model["merges"]))
    for token in sorted(numbers, key=numbers.get):
        print(len(token), bytes(BYTES[character] for character in token).hex())
    for left, right in model["merges"]:
        print(numbers[left], numbers[right], numbers[left + right])
    for kind, run in itertools.groupby(range(sys.maxunicode + 1), classify):
        print(kind, len(list(run)))
