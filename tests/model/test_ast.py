import numpy as np
import pytest
import torch
from transformers import ASTConfig, ASTFeatureExtractor, ASTForAudioClassification

from auricle.backbones.find import Backbones, find_backbone
from auricle.engine.engine import Engine
from auricle.engine.runner import Row
from auricle.errors import BadSetting
from auricle.model.profile import Profile
from tests.makers import noise, random_task, tone


@pytest.fixture(scope="module")
def ast(tmp_path_factory):
    torch.manual_seed(0)
    config = ASTConfig(
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=96,
        max_length=200,
    )
    model, extractor = ASTForAudioClassification(config).eval(), ASTFeatureExtractor(max_length=200)
    for name, weight in model.named_parameters():
        if "transformer.layernorm" not in name:  # a task's head stands in for the last norm
            weight.data += 0.1 * torch.randn_like(weight)
    folder = tmp_path_factory.mktemp("ast")
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return model.audio_spectrogram_transformer, extractor, find_backbone(str(folder))


@pytest.mark.parametrize("seconds", [2, 0.7])
def test_a_hugging_face_ast_is_served_as_transformers_runs_it(ast, seconds):
    model, extractor, backbone = ast
    samples = tone(700, seconds, level=0.1) + noise(seconds, level=0.01)
    inputs = extractor(samples, sampling_rate=16_000, return_tensors="pt")["input_values"]
    front_end = backbone.keeping_level(backbone.front_end(2, 16_000), 0, 0)
    profile = Profile((10, 10), "global", "class", (2,))
    file = random_task(backbone, kind="linear", front_end=front_end, profile=profile)
    engine = Engine(Backbones(backbone), "cpu", "fp32")

    spectrogram = front_end.spectrogram(samples)
    (features,) = engine.run(
        file.manifest.graph, [Row(spectrogram, engine.load(file).branches[0].weights)]
    )

    np.testing.assert_allclose(spectrogram, inputs[0].T, atol=1e-3)
    np.testing.assert_allclose(features, model(inputs).pooler_output[0].detach(), atol=1e-3)


def test_a_folder_that_holds_no_backbone_is_refused(tmp_path):
    with pytest.raises(BadSetting, match=r"config\.json"):
        find_backbone(str(tmp_path))
