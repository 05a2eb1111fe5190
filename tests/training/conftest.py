import io

import pytest

from auricle.analysis.classify import classify
from auricle.audio.decode import Recording
from auricle.backbones.find import Backbones
from auricle.engine.engine import Engine
from auricle.engine.ticket import Ticket
from auricle_training.data.read import read_data
from auricle_training.measure.evaluate import clips_to_test, evaluate
from auricle_training.options import Options
from auricle_training.plan import make_plan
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
        options = Options("task", **{"backbone": str(backbone.folder)} | options)
        return train(read_data(data), options, tmp_path / out, progress)

    return run


@pytest.fixture
def plan(backbone, tmp_path, said):
    def plan(data, **options):
        options = Options("task", **{"backbone": str(backbone.folder)} | options)
        return make_plan(read_data(data), options, tmp_path, said)

    return plan


@pytest.fixture(scope="session")
def engine(backbone, whisper):
    return Engine(Backbones(backbone, whisper), "cpu")


@pytest.fixture(scope="session")
def hear(engine):
    def answer(file, samples, rate=16_000):
        with Recording(io.BytesIO(wav(samples, rate))) as recording:
            return classify(engine, [engine.verified(engine.load(file))], recording, 5, Ticket())[0]

    return answer


@pytest.fixture
def measure(engine, said):
    """As `auricle eval`."""

    def measure(file, data, fold=None):
        return evaluate(engine, file, clips_to_test(read_data(data), fold, file.manifest), said)

    return measure
