import pytest

from tests.makers import random_task


@pytest.fixture(scope="session")
def files(backbone):
    tasks = [random_task(backbone, seed=seed, kind="linear") for seed in range(16)]
    return [(task.to_bytes(), task.manifest) for task in tasks]


@pytest.fixture(params=["folder", "s3"])
def location(request, tmp_path):
    """Where a new store can be made."""
    return tmp_path if request.param == "folder" else request.getfixturevalue("s3").new_store()
