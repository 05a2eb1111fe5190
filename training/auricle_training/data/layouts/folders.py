"""A folder per class, with or without a folder per split above it; or only loose clips."""

from pathlib import Path

from auricle.audio.files import is_audio
from auricle.errors import BadData
from auricle_training.data.clips import Clip, DataSet
from auricle_training.data.labels.folder_names import read_folder_names
from auricle_training.data.labels.paths import relative_name, suggest_label_from
from auricle_training.data.messages import count, left_out, some
from auricle_training.data.spelling import split_named


def read_folders(root: Path, files: list[Path]) -> DataSet:
    audio = _audio(root, files)
    has_splits = _has_splits(root, set(audio.values()))
    depth = int(has_splits)  # of the class folders
    labels, notes = read_folder_names({f[depth] for f in audio.values() if len(f) > depth})
    clips = tuple(
        Clip(
            file,
            labels[folders[depth]] if len(folders) > depth else (),
            split=split_named(folders[0]) if has_splits else None,
        )
        for file, folders in audio.items()
    )
    loose = [clip.path.relative_to(root) for clip in clips if not clip.labels]
    if 0 < len(loose) < len(clips):
        raise BadData(
            f"{root} holds {count(len(loose), 'audio file')} outside its class folders: "
            f"{some(loose)}. Move each into the folder of its class, or out of the data set. "
            + suggest_label_from([relative_name(file, root) for file in audio])
        )
    layout = "a folder of unlabelled clips" if loose else "a folder per class"
    notes += left_out([file for file in files if file not in audio], root, "not audio")
    notes += _empty_folders(root, set(audio.values()), depth)
    return DataSet(clips, layout + (", in a folder per split" if has_splits else ""), tuple(notes))


def read_unsorted(root: Path, files: list[Path]) -> DataSet:
    """Every clip with no label, for a pattern to give it one. Folders give only splits."""
    audio = _audio(root, files)
    has_splits = _has_splits(root, set(audio.values()))
    clips = tuple(
        Clip(file, (), split=split_named(folders[0]) if has_splits else None)
        for file, folders in audio.items()
    )
    notes = left_out([file for file in files if file not in audio], root, "not audio")
    return DataSet(clips, "a folder with labels in the names", tuple(notes))


def _audio(root: Path, files: list[Path]) -> dict[Path, tuple[str, ...]]:
    """Each audio file, with the folders between the root and it."""
    audio = {file: file.relative_to(root).parts[:-1] for file in files if is_audio(file)}
    if not audio:
        raise BadData(f"{root} holds no audio files. Put the clips in it, in a folder per class.")
    return audio


def _has_splits(root: Path, folders: set[tuple[str, ...]]) -> bool:
    tops = {parts[0] for parts in folders if parts}
    splits = {top for top in tops if split_named(top)}
    if splits == tops and () not in folders:
        return True
    # `train` is also a sound: beside `car` and `bus` it is a class, even if it has subfolders.
    nested = {parts[0] for parts in folders if len(parts) > 1}
    if len(splits & nested) < 2:
        return False
    strays = sorted(tops - splits) or ["loose audio files"]
    raise BadData(
        f"{root} holds {some(strays)} beside the split folders {some(sorted(splits))}. "
        "Keep only train, validation and test folders there, each with a folder per class."
    )


def _empty_folders(root: Path, folders: set[tuple[str, ...]], depth: int) -> list[str]:
    filled = {root.joinpath(*parts[:end]) for parts in folders for end in (1, depth + 1)}
    empty = [
        folder.relative_to(root).as_posix()
        for parent in [root, *(sorted(f for f in filled if f.parent == root) if depth else ())]
        for folder in sorted(parent.iterdir())
        if folder not in filled and folder.is_dir() and not folder.name.startswith((".", "__"))
    ]
    return [f"Left out {count(len(empty), 'folder')} (no audio): {some(empty)}."] if empty else []
