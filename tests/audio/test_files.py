import numpy as np
import pytest

from auricle.audio.files import is_audio, visible_files
from tests.audio.encode import timed
from tests.audio.test_decode import read
from tests.makers import noise


def test_a_folder_is_searched_in_order_past_hidden_files_and_link_loops(tmp_path):
    for name in ["b.WAV", "a/z.flac", "a/._z.flac", "__MACOSX/b.wav", ".git/c.wav", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/up").symlink_to(tmp_path)
    found = {str(path.relative_to(tmp_path)): is_audio(path) for path in visible_files(tmp_path)}
    assert list(found.items()) == [("a/z.flac", True), ("b.WAV", True), ("notes.txt", False)]


@pytest.mark.parametrize(
    ("name", "container", "codec", "options"),
    [
        ("00001.MTS", "mpegts", "ac3", {"mpegts_m2ts_mode": "1"}),
        ("a.m2ts", "mpegts", "ac3", {"mpegts_m2ts_mode": "1"}),
        ("a.ts", "mpegts", "aac", None),
        ("MOV001.MOD", "vob", "mp2", None),
        ("a.mxf", "mxf", "pcm_s16le", None),
        ("a.m4v", "mp4", "aac", None),
    ],
)
def test_a_camcorders_file_is_found_and_read(tmp_path, name, container, codec, options):
    parts, video = [(0, noise(1, 48_000))], np.arange(25) / 25
    (path := tmp_path / name).write_bytes(
        timed(parts, container, codec, video=video, options=options)
    )
    assert is_audio(path)
    assert read(path.read_bytes())[1].duration_s == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("name", ["index.ts", "index.mts", "go.mod"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_source_code_with_a_camcorders_suffix_is_not_audio(tmp_path, name, encoding):
    (path := tmp_path / name).write_text("export const GAIN = 2;\n" * 500, encoding)
    assert not is_audio(path)
