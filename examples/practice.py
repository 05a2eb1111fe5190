"""Synthesises the audio that docs/guides/ use, into practice/: python examples/practice.py

These sounds are far easier to tell apart than real ones. They show the steps, not the accuracy.
"""

import wave
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from scipy import signal

RATE = 16_000
FOLDER = Path("practice")
random = np.random.default_rng(0)

Sound = np.ndarray
Placed = tuple[float, Sound]  # a sound, and the second at which it starts


def times(seconds: float) -> Sound:
    return np.arange(round(seconds * RATE)) / RATE


def noise(seconds: float, low_hz: float, high_hz: float, rms: float) -> Sound:
    band = signal.butter(2, [low_hz, high_hz], "bandpass", fs=RATE, output="sos")
    sound = signal.sosfilt(band, random.normal(size=len(times(seconds))))
    return rms * sound / sound.std()


def mix(background: Sound, placed: Iterable[Placed]) -> Sound:
    for start_s, sound in placed:
        background[round(start_s * RATE) :][: len(sound)] += sound
    return background


def write(name: str, sound: Sound) -> None:
    (path := FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, len(sound), "NONE", ""))
        file.writeframes((np.clip(sound, -1, 1) * 32_767).astype("<i2").tobytes())


def write_clips(folder: str, count: int, make: Callable[[], Sound]) -> None:
    for number in range(1, count + 1):
        write(f"{folder}/{number}.wav", make())


def motor(seconds: float) -> Sound:
    """A hum at a slightly different speed each time, over a rumble."""
    phase = 2 * np.pi * random.uniform(95, 105) * times(seconds)
    hum = sum(np.sin(k * phase + random.uniform(0, 7)) / k for k in range(1, 7))
    return random.uniform(0.04, 0.08) * hum + noise(seconds, 60, 900, 0.02)


def rattle(seconds: float) -> Sound:
    """A worn bearing rings about 25 times a second."""
    since_knock = (times(seconds) + random.uniform()) % (1 / random.uniform(22, 28))
    return 0.25 * np.exp(-200 * since_knock) * np.sin(2 * np.pi * 3000 * since_knock)


def pump() -> None:
    states = {
        "normal": lambda: motor(1),
        "bearing-fault": lambda: motor(1) + rattle(1),
        "leak": lambda: motor(1) + noise(1, 5000, 7500, random.uniform(0.03, 0.06)),
    }
    for label, make in states.items():
        write_clips(f"pump/clips/{label}", 10, make)
        write_clips(f"pump/new/{label}", 5, make)
        write_clips(f"pump/more-clips/{label}", 12, make)


def fan() -> None:
    write_clips("fan/normal", 20, lambda: motor(10))
    write_clips("fan/check/normal", 10, lambda: motor(10))
    write_clips("fan/check/fault", 5, lambda: motor(10) + rattle(10))
    write("fan/night.wav", mix(motor(90), [(60, rattle(15))]))


def whistle(from_hz: float, to_hz: float) -> Sound:
    t, pitch = times(random.uniform(0.62, 0.72)), random.uniform(0.95, 1.05)
    sweep = signal.chirp(t, from_hz * pitch, t[-1], to_hz * pitch)
    return random.uniform(0.1, 0.3) * sweep * signal.windows.tukey(len(t), 0.2)


def forest(name: str, *, annotated: bool) -> None:
    """Wind, for 30 s. A wren's call rises at 3 s and every 6 s after, and an owl's falls."""
    wren = [(start, whistle(3000, 5000)) for start in range(3, 30, 6)]
    owl = [(start, whistle(700, 500)) for start in range(6, 30, 12)]
    write(f"{name}.wav", mix(noise(30, 40, 2000, 0.01), wren + owl))
    if annotated:  # as Audacity exports a label track
        lines = (f"{start}\t{start + len(call) / RATE:.2f}\twren\n" for start, call in wren)
        (FOLDER / f"{name}.txt").write_text("".join(lines))


def birds() -> None:
    write("birds/wren.wav", mix(noise(1, 40, 2000, 0.01), [(0.1, whistle(3000, 5000))]))
    for day in range(1, 5):
        forest(f"birds/recordings/may-{day}", annotated=False)
        forest(f"birds/annotated/june-{day}", annotated=True)
    forest("birds/july/july-1", annotated=True)


def vowel(seconds: float, *formants_hz: float) -> Sound:
    """A buzz whose pitch falls, through the resonances of a mouth. Each is another speaker."""
    t, size = times(seconds), random.uniform(0.93, 1.07)
    voice = signal.sawtooth(2 * np.pi * random.uniform(100, 220) * (t - 0.2 * t**2))
    sound = sum(signal.lfilter(*signal.iirpeak(hz * size, 8, RATE), voice) for hz in formants_hz)
    return 0.08 * sound / sound.std() * signal.windows.tukey(len(t), 0.3)


def yes() -> Sound:
    return np.r_[vowel(0.1, 280, 2300), vowel(0.2, 550, 1800), noise(0.2, 4500, 7500, 0.05)]


def shoo() -> Sound:
    return np.r_[noise(0.25, 2000, 3500, 0.06), vowel(0.25, 300, 800)]


def room(seconds: float) -> Sound:
    return noise(seconds, 50, 6000, 0.002)


def talk(seconds: float) -> Sound:
    """Vowels at random, with pauses."""
    starts = [start for start in np.arange(0, seconds - 0.4, 0.3) if random.uniform() < 0.7]
    formants = random.uniform((300, 800), (800, 2300), (len(starts), 2))
    syllables = (vowel(random.uniform(0.15, 0.3), *pair) for pair in formants)
    return mix(room(seconds), zip(starts, syllables, strict=True))


def words() -> None:
    for word in yes, shoo:
        for folder, speakers in ("clips", range(1, 21)), ("new", range(21, 26)):
            for number in speakers:
                clip = mix(room(1), [(random.uniform(0.05, 0.45), word())])
                write(f"words/{folder}/{word.__name__}/speaker{number}.wav", clip)
    write_clips("words/talk", 6, lambda: talk(10))
    write_clips("words/other-talk", 6, lambda: talk(10))
    write(
        "words/kitchen.wav", mix(room(20), [(1, talk(3)), (6, yes()), (9, talk(3)), (15, shoo())])
    )


for write_audio in pump, fan, birds, words:
    write_audio()
print(f"Wrote {FOLDER}/")
