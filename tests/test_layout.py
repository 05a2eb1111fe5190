import subprocess
import sys
from pathlib import Path

import pytest

import auricle
import auricle_cli
import auricle_server
import auricle_training
import auricle_workbench
from tests.makers import random_task


@pytest.mark.parametrize(
    "package", [auricle, auricle_server, auricle_training, auricle_workbench, auricle_cli]
)
def test_no_folder_has_more_than_eight_modules(package):
    for folder in Path(package.__file__).parent.glob("**/"):
        modules = [path.name for path in folder.glob("*.py") if path.name != "__init__.py"]
        assert len(modules) <= 8, folder


def test_the_names_that_the_docs_show_can_be_imported():
    code = """
from auricle import Client, Local
from auricle.errors import BadAudio
from auricle.event_tables import event_table
from auricle.replies import Classification, Detection, Embeddings, Outcome, TaskDetail
import auricle.model.sls, timm
timm.create_model("sls_tiny")
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_local_can_be_warmed(backbone, tmp_path):
    first, second = (auricle.Local(tmp_path, backbone=backbone.folder) for _ in range(2))
    first.publish(random_task(backbone).to_bytes())
    second.warm()
    assert second._runtime.loader.cache.used
