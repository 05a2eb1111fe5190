import os
import subprocess
import sys

import pytest

# Stops at the first import of huggingface_hub, which is when it reads the variable.
_WATCHED = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "huggingface_hub":
        print(os.environ.get("HF_HUB_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

sys.addaudithook(watch)
import {module}
import huggingface_hub
"""


def printed(program):
    names = [name for name in os.environ if "TELEMETRY" not in name and name != "DO_NOT_TRACK"]
    environment = {name: os.environ[name] for name in names}
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, env=environment, text=True).strip()


@pytest.mark.parametrize(
    "module",
    [
        "auricle_training",  # so before any of its modules, the studies among them
        "auricle_training.train",
        "auricle.engine.openvino.export",
        "auricle_cli.main",
    ],
)
def test_telemetry_is_off_before_hugging_face_is_imported(module):
    assert printed(_WATCHED.format(module=module)) == "1"


def test_telemetry_is_off_though_the_caller_imported_hugging_face_first():
    program = """
from huggingface_hub import constants
before = constants.HF_HUB_DISABLE_TELEMETRY
import auricle
print(before, constants.HF_HUB_DISABLE_TELEMETRY)
"""
    assert printed(program) == "False True"
