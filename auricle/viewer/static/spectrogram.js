// Tiles -> pixels. Levels are in half decibels, as the tiles have them.

const SILENT = -32768;
const MISSING = -32767;
const LEAST_RANGE = 2 * 36; // or plain noise would look like an event
const MOST_RANGE = 2 * 70;
const FLOOR_SHARE = 0.25; // of what is in view, this much is black
const LOADS_AT_ONCE = 2;
const STOPS = [[9, 10, 18], [38, 24, 92], [112, 46, 170], [208, 70, 132], [250, 150, 78], [255, 246, 200]];

const PALETTE = Uint32Array.from({ length: 256 }, (_, index) => {
  const place = (index / 256) * (STOPS.length - 1);
  const [from, to] = STOPS.slice(Math.floor(place));
  const [red, green, blue] = from.map((value, channel) => value + (place % 1) * (to[channel] - value));
  return (255 << 24) | (blue << 16) | (green << 8) | red;
});

export class Spectrogram {
  #canvas;
  #changed;
  #failed;
  #loading = new Map(); // "level/index" -> its AbortController
  #broken = false;

  /** `changed()` asks to be drawn again. After `failed(error)`, nothing loads until `reset()`. */
  constructor(canvas, changed, failed) {
    this.#canvas = canvas;
    this.#changed = changed;
    this.#failed = failed;
  }

  reset() {
    for (const controller of this.#loading.values()) controller.abort();
    this.#loading.clear();
    this.#broken = false;
  }

  /** Draws what has been loaded, and loads the rest. Gives whether any is still to come. */
  draw(source, start_s, end_s, width) {
    // The finest level whose columns are no narrower than a pixel, so that none is passed over.
    const ideal = Math.log2(((end_s - start_s) / width) * (source.columns / source.span_s(0)));
    const level = Math.min(Math.max(Math.ceil(ideal), 0), source.top);
    const levels = gather(source, level, start_s, end_s, width);
    Object.assign(this.#canvas, { width, height: source.rows });
    this.#canvas.getContext("2d").putImageData(coloured(levels, width, source.rows), 0, 0);

    const missing = source.indices(level, start_s, end_s).filter((index) => !source.known(level, index));
    if (!this.#broken) this.#load(source, level, missing);
    return missing.length > 0 && !this.#broken;
  }

  /** A load that is no longer needed is left to end, so a fast zoom cannot flood the server. */
  #load(source, level, indices) {
    for (const index of indices) {
      const key = `${level}/${index}`;
      if (this.#loading.has(key) || this.#loading.size >= LOADS_AT_ONCE) continue;
      const controller = new AbortController();
      this.#loading.set(key, controller);
      const ended = (error) => {
        if (controller.signal.aborted) return;
        this.#loading.delete(key);
        if (error) {
          this.#broken = true;
          this.#failed(error);
        }
        this.#changed();
      };
      source.load(level, index, controller.signal).then(ended, ended);
    }
  }
}

/** [width, rows] of levels. The nearest level that is loaded stands in for one that is not. */
function gather(source, level, start_s, end_s, width) {
  const { columns, rows } = source;
  const choices = [level, level - 1];
  for (let coarser = level + 1; coarser <= source.top; coarser++) choices.push(coarser);
  const levels = new Int16Array(width * rows).fill(MISSING);
  for (let x = 0; x < width; x++) {
    const at_s = start_s + ((x + 0.5) / width) * (end_s - start_s);
    for (const choice of choices) {
      const column = Math.floor((at_s / source.span_s(choice)) * columns);
      const tile = source.known(choice, Math.floor(column / columns));
      if (!tile) continue;
      for (let y = 0; y < rows; y++) {
        const below = tile.below[(column % columns) * rows + y];
        levels[x * rows + y] = below === 255 ? SILENT : tile.top - below;
      }
      break;
    }
  }
  return levels;
}

/** The colours span what is in view, so a faint call is as clear as a loud one. */
function coloured(levels, width, rows) {
  const sample = levels.filter((level, index) => index % 61 === 0 && level > MISSING).sort();
  const loudest = levels.reduce((most, level) => Math.max(most, level));
  const floor = Math.max(sample[Math.floor(FLOOR_SHARE * sample.length)] ?? 0, loudest - MOST_RANGE);
  const scale = 255 / Math.max(loudest - floor, LEAST_RANGE);
  const image = new ImageData(width, rows);
  const pixels = new Uint32Array(image.data.buffer);
  for (let x = 0; x < width; x++) {
    for (let y = 0; y < rows; y++) {
      const level = levels[x * rows + y];
      if (level === MISSING) continue;
      pixels[(rows - 1 - y) * width + x] = PALETTE[Math.max(Math.floor((level - floor) * scale), 0)];
    }
  }
  return image;
}
