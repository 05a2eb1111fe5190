from auricle.audio.files import is_audio, visible_files


def test_a_folder_is_searched_in_order_past_hidden_files_and_link_loops(tmp_path):
    for name in ["b.WAV", "a/z.flac", "a/._z.flac", "__MACOSX/b.wav", ".git/c.wav", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/up").symlink_to(tmp_path)
    found = {str(path.relative_to(tmp_path)): is_audio(path) for path in visible_files(tmp_path)}
    assert list(found.items()) == [("a/z.flac", True), ("b.WAV", True), ("notes.txt", False)]
