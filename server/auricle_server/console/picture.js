// The waveform and the spectrogram, with the events on them.

import { $, element } from "./page.js";
import Regions from "./wavesurfer/regions.esm.js";
import Spectrogram from "./wavesurfer/spectrogram.esm.js";
import Timeline from "./wavesurfer/timeline.esm.js";
import WaveSurfer from "./wavesurfer/wavesurfer.esm.js";

const MAX_SAMPLES = 60e6; // the browser decodes the whole file into memory
const MAX_BYTES = 400e6;
const FFT = 512;
const MIN_PX_PER_S = 8;

let player = null;

export function clear(hint) {
  player?.destroy();
  player = null;
  $("play").hidden = true;
  Object.assign($("hint"), { textContent: hint, hidden: !hint });
}

export async function draw(file, detection, events) {
  const { duration_s, band_hz } = detection;
  const sampleRate = Math.min(Math.max(Math.round(band_hz[1] / 0.475), 8000), 96000);
  if (duration_s * sampleRate > MAX_SAMPLES || file.size > MAX_BYTES) {
    return clear("This recording is too long to draw. Its events are listed below.");
  }
  clear("");
  const width = Math.max($("picture").clientWidth, MIN_PX_PER_S * duration_s);
  const hop = Math.floor((duration_s * sampleRate) / width);
  const regions = Regions.create();
  const spectrogram = Spectrogram.create({
    rendering: hop > 4 * FFT ? "windowed" : "full",
    height: 190,
    fftSamples: FFT,
    noverlap: Math.max(FFT - hop, 0),
    colorMap: "roseus",
    autoGain: true,
    rangeDB: 70,
  });
  const mine = (player = WaveSurfer.create({
    container: $("picture"),
    height: 64,
    normalize: true,
    sampleRate,
    minPxPerSec: MIN_PX_PER_S,
    waveColor: "#5b6078",
    progressColor: "#a994ff",
    plugins: [spectrogram, regions, Timeline.create()],
  }));
  mine.on("play", () => ($("play").textContent = "Pause"));
  mine.on("pause", () => ($("play").textContent = "Play"));
  try {
    // Without a duration, it would wait for ever on a file that the browser cannot play.
    await mine.loadBlob(file, undefined, duration_s);
  } catch {
    if (mine === player) clear("This browser cannot draw this kind of file. Its results are below.");
  }
  if (mine !== player) return;
  Object.assign($("play"), { hidden: false, textContent: "Play" });
  for (const { label, start_s: start, end_s: end } of events) {
    const content = element("span", {}, label);
    regions.addRegion({ start, end, content, color: "#ffffff14", drag: false, resize: false });
  }
}

export const play = (event) => player?.play(event.start_s, event.end_s);

$("play").onclick = () => player.playPause();
