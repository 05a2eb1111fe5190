import numpy as np
import pytest
import torch
from transformers import ASTConfig, ASTFeatureExtractor, ASTForAudioClassification

from auricle import Local
from auricle.backbones.find import find_backbone
from auricle.errors import BadSetting
from auricle.model.profile import PROFILES
from tests.makers import noise, random_task, tone, wav
from tests.servers import auricle

FRAMES = 212  # so that a window of 2 s is padded


@pytest.fixture(scope="module")
def ast(tmp_path_factory):
    torch.manual_seed(0)
    config = ASTConfig(
        hidden_size=32,
        num_hidden_layers=7,
        num_attention_heads=2,
        intermediate_size=96,
        max_length=FRAMES,
        frequency_stride=14,
        time_stride=12,
    )
    model = ASTForAudioClassification(config).eval()
    extractor = ASTFeatureExtractor(max_length=FRAMES)
    for name, weight in model.named_parameters():
        weight.data += (0.5 if "transformer.layernorm" in name else 0.1) * torch.randn_like(weight)
    folder = tmp_path_factory.mktemp("ast")
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return model.audio_spectrogram_transformer, extractor, find_backbone(str(folder))


@pytest.fixture(scope="module")
def local(ast, tmp_path_factory):
    return Local(tmp_path_factory.mktemp("store"), backbone=[ast[2]], precision="fp32")


def in_transformers(ast, audio):
    model, extractor, _ = ast
    samples = np.frombuffer(audio[44:], "<i2") / np.float32(2**15)
    inputs = extractor(samples, sampling_rate=16_000, return_tensors="pt")["input_values"]
    return model(inputs).pooler_output[0].detach()


@pytest.mark.parametrize(("seconds", "window_s"), [(2, None), (0.7, None), (1, 1)])
def test_a_bare_ast_gives_transformers_vector(ast, local, seconds, window_s):
    audio = wav(tone(700, seconds, level=0.1) + noise(seconds, level=0.01))
    (segment,) = local.embed(audio, window_s=window_s).segments
    np.testing.assert_allclose(segment.embedding, in_transformers(ast, audio), atol=1e-3)


def test_the_command_trains_on_transformers_vector(ast, local, tmp_path):
    for label, hz in {"low": 300, "high": 3000}.items():
        (folder := tmp_path / "clips" / label).mkdir(parents=True)
        for n in range(8):
            (folder / f"{n}.wav").write_bytes(wav(tone(hz + 20 * n, level=0.1, seed=n)))
    flags = "--task", "tones", "--method", "linear", "--backbone", ast[2].folder
    done = auricle("train", tmp_path / "clips", *flags, "--out", out := tmp_path / "task")
    assert done.returncode == 0, done.stderr

    audio = wav(tone(3050, level=0.1, seed=9))
    (segment,) = local.embed(audio, local.publish(out).task).segments

    np.testing.assert_allclose(segment.embedding, in_transformers(ast, audio), atol=1e-3)
    assert local.classify(audio, "tones").label == "high"


def test_a_task_with_another_profile_keeps_it(ast, local):
    backbone, samples = ast[2], tone(700)
    front_end = backbone.front_end(1, 16_000, "paper")
    file = random_task(backbone, kind="linear", front_end=front_end, profile=PROFILES["fast"])
    rows = backbone.load()(torch.tensor(front_end.spectrogram(samples))[None], PROFILES["fast"])

    (segment,) = local.embed(wav(samples), local.publish(file.to_bytes()).task).segments

    assert (front_end.frames, front_end.level) == (100, "normalised")
    np.testing.assert_allclose(segment.embedding, rows.reshape(8, -1).mean(0), atol=5e-3)


def test_a_folder_that_holds_no_backbone_is_refused(tmp_path):
    with pytest.raises(BadSetting, match=r"config\.json"):
        find_backbone(str(tmp_path))
