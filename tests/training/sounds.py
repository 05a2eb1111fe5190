"""Sounds and annotated recordings to train on."""

from tests.makers import noise, tone, wav


def beep(hz, **shape):
    return lambda seed: tone(hz * (1 + seed % 5 / 500), hiss=0.2, seed=seed, **shape)


def hiss(seconds=1):
    return lambda seed: noise(seconds, seed=seed)


BEEPS = {"high": beep(3000), "low": beep(300)}


def write(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(wav(samples))
    return path


def annotate(path, samples, events):
    """A recording, and a Raven table with each (start, end, label)."""
    rows = [f"{n}\t{start}\t{end}\t{label}" for n, (start, end, label) in enumerate(events, 1)]
    table = "\n".join(["Selection\tBegin Time (s)\tEnd Time (s)\tSpecies", *rows])
    write(path, samples).with_suffix(".Table.1.selections.txt").write_text(table)
