"""Copies one of MiniLM's files from Hugging Face: download.py FILE OUT"""

import shutil
import sys

from huggingface_hub import hf_hub_download

if __name__ == "__main__":
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", sys.argv[1])
    shutil.copyfile(path, sys.argv[2])
