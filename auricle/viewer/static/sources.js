// A recording, as the tiles and the sound that Python makes of it. `tiles.py` has the formats.

const KEPT_TILES = 256; // of all recordings together: 32 MB

const tiles = new Map(); // the least recently used comes first
let sources = 0;

export class Source {
  #id = sources++;
  #read;

  /**
   * `about` is Python's `Grid.describe()`, with `duration_s`.
   * `read.tile(level, index, signal)` and `read.sound(index, signal)` each give an ArrayBuffer.
   */
  constructor(about, read) {
    Object.assign(this, about);
    this.#read = read;
  }

  /** The seconds in a tile. A stretch of sound is as long as a tile of level `base`. */
  span_s(level) {
    return (this.span * 2 ** level) / this.sample_rate;
  }

  /** The first level at which one tile covers the whole recording. */
  get top() {
    return Math.max(Math.ceil(Math.log2(this.duration_s / this.span_s(0))), 0);
  }

  /** The tiles of a level that lie in a span of time. */
  indices(level, start_s, end_s) {
    const samples = Math.floor(Math.min(end_s, this.duration_s) * this.sample_rate);
    const first = Math.floor(start_s / this.span_s(level));
    const length = Math.ceil(samples / (this.span * 2 ** level)) - first;
    return Array.from({ length }, (_, offset) => first + offset);
  }

  /** Hertz -> from 0 at the picture's foot to 1 at its top. */
  height(hz) {
    return Math.log1p(hz / this.corner_hz) / Math.log1p(this.sample_rate / 2 / this.corner_hz);
  }

  hertz(height) {
    return this.corner_hz * Math.expm1(height * Math.log1p(this.sample_rate / 2 / this.corner_hz));
  }

  /** A tile that has been loaded, or else undefined. */
  known(level, index) {
    const key = `${this.#id}/${level}/${index}`;
    const tile = tiles.get(key);
    if (tiles.delete(key)) tiles.set(key, tile);
    return tile;
  }

  async load(level, index, signal) {
    const data = await this.#read.tile(level, index, signal);
    const tile = { top: new DataView(data).getInt16(0, true), below: new Uint8Array(data, 2) };
    tiles.set(`${this.#id}/${level}/${index}`, tile);
    if (tiles.size > KEPT_TILES) tiles.delete(tiles.keys().next().value);
  }

  /** One stretch's samples. */
  async sound(index, signal) {
    const data = await this.#read.sound(index, signal);
    const scale = new DataView(data).getFloat32(0, true);
    return new Float32Array(new Int16Array(data, 4)).map((sample) => sample * scale);
  }
}

/** A file behind Python's `recording_routes`. `get(path, query, { signal })` gives a Response. */
export async function fileSource(name, get) {
  const bytes = async (path, query, signal) => (await get(path, { name, ...query }, { signal })).arrayBuffer();
  const about = await (await get("recording/about", { name }, {})).json();
  return new Source(about, {
    tile: (level, index, signal) => bytes("recording/tile", { level, index }, signal),
    sound: (index, signal) => bytes("recording/sound", { index }, signal),
  });
}
