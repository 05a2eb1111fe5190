import pytest

from auricle_training.data.read import read_data
from auricle_training.options import Options
from auricle_training.progress import Progress
from auricle_training.train import train
from tests.makers import wav


class Transcript(Progress):
    def __init__(self):
        self.text = ""

    def say(self, message):
        self.text += f"{message}\n"


@pytest.fixture
def said():
    return Transcript()


@pytest.fixture
def folder(tmp_path):
    """Writes a folder per class from {label: seed -> samples}."""

    def write(sounds, count=12, rate=16_000, name="clips"):
        for number, (label, sound) in enumerate(sounds.items()):
            (tmp_path / name / label).mkdir(parents=True, exist_ok=True)
            for i in range(count):
                (tmp_path / name / label / f"{i}.wav").write_bytes(
                    wav(sound(100 * number + i), rate)
                )
        return tmp_path / name

    return write


@pytest.fixture
def run(backbone, tmp_path, said):
    def run(data, progress=said, out="task.safetensors", **options):
        options = Options(task="task", backbone=str(backbone.folder), **options)
        return train(read_data(data), options, tmp_path / out, progress)

    return run
