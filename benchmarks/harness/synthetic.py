"""A few tones in the layouts of the real data, for --tiny."""

import zlib
from pathlib import Path

from benchmarks.harness.audio import RATE, encode
from tests.makers import noise, tone

_SOUNDS, _WORDS = ("dog", "rooster"), ("yes", "no")  # labels that the shipped tasks have
_CODECS = {"flac": "flac", "ogg": "libopus"}


def write_data(root: Path) -> Path:
    """Every clip is 1 s, so that all the tasks that are trained on them share their graphs."""
    _esc50(root)
    _speech_commands(root / "speech-commands")
    birds = list(enumerate(("Redwing", "Wren") * 2))
    rows = [f"{number},{bird}" for number, bird in birds]
    _lines(root / "birds/recordings.csv", ["file_id,english_name", *rows])
    for number, bird in birds:
        _clip(root / f"birds/songs/xc{number}.ogg", bird)
    for number in range(10, 17):
        for label in "BACKGROUND", "DRONE":
            _clip(root / f"drones/{label}_{number:03}.flac", label)
        for label in "normal", "fault":
            _clip(root / f"gear/{label}/minute-{number}.flac", label)
        for label in "background", "other-words":
            _clip(root / f"speech-commands-other/{label}/{number}.flac", label)
        _clip(root / f"speech/{number}-1-0000.flac", "speech")
    return root


def _esc50(root: Path) -> None:
    rows = ["filename,fold,target,category,esc10,src_file,take"]
    for target, label in enumerate(_SOUNDS):
        for number in range(10):
            fold, source = 1 + number % 5, 100 * (target + 1) + number
            name = f"{fold}-{source}-A"
            rows.append(f"{name}-{target}.flac,{fold},{target},{label},True,{source},A")
            _clip(root / f"esc50/audio/{name}-{target}.flac", label)
            if fold == 4:
                _clip(root / f"esc10-originals/{label}/{name}.ogg", label)
    _lines(root / "esc50/meta/esc50.csv", rows)


def _speech_commands(root: Path) -> None:
    names = [f"{word}/{speaker:08x}_nohash_0.flac" for speaker in range(9) for word in _WORDS]
    for name in names:
        _clip(root / name, name.partition("/")[0])
    _lines(root / "validation_list.txt", names[:4])
    _lines(root / "testing_list.txt", names[4:8])


def _clip(path: Path, label: str) -> None:
    hz, seed = 200 + zlib.crc32(label.encode()) % 5000, zlib.crc32(f"{label}{path.name}".encode())
    container = path.suffix.removeprefix(".")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(tone(hz) + noise(seed=seed), container, _CODECS[container], RATE))


def _lines(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
