import pytest

from auricle.errors import Conflict
from auricle_workbench.review.saving import TaskFolder, publish
from tests.makers import random_task
from tests.servers import TOKEN


def test_a_review_saves_over_its_own_task_and_asks_about_any_other(backbone, tmp_path):
    first, second = (random_task(backbone, "owl", seed) for seed in (0, 1))
    folder = TaskFolder(tmp_path)
    folder.save(first, replace=False)
    path = folder.save(second, replace=False)
    with pytest.raises(Conflict):
        TaskFolder(tmp_path).save(first, replace=False)
    assert path.read_bytes() == second.to_bytes()


def test_publishing_asks_before_a_live_task_loses_a_label(backbone, server):
    def published(*labels, replace=False):
        task = random_task(backbone, "reviewed", labels=labels)
        return publish(task, server.url, TOKEN, replace=replace).version

    assert published("owl", "fox") == 1
    assert published("owl", "fox", "bat") == 2
    with pytest.raises(Conflict, match="fox"):
        published("owl", "bat")
    assert published("owl", "bat", replace=True) == 3
