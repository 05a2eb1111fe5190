"""Defaults that the command shows in its help, kept where importing them costs nothing."""

import os
from pathlib import Path
from typing import Literal

VIT_B = "vit_base_patch16_224.augreg_in21k"
VIT_S = "vit_small_patch16_224.augreg_in21k"
WHISPER = "openai/whisper-tiny"
STORE = "adapters_store"
HOST = "127.0.0.1"
PORT = 8000
URL = f"http://{HOST}:{PORT}"
TOP_K = 5
WINDOW_S = 5
MAX_FILES = 64
MAX_TASKS = 32
PAGE = 100
KEEP = 2
CACHE_MB = 1024

LogFormat = Literal["auto", "json", "text"]
Precision = Literal["auto", "int8", "bf16", "fp32"]


def cache_folder() -> Path:
    """Where files that only save time are kept. It may not exist yet."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("AURICLE_CACHE") or user_cache_path("auricle")).absolute()
