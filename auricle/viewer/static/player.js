// Plays a span of a source, a stretch at a time, each queued to follow the last with no gap.

const LEAD_S = 0.05;
const PEAK = 0.7;
const MOST_GAIN = 100;
const MOST_RATE = 96000; // the highest that every browser plays

let sounding = null; // one player at a time

export class Player {
  #run = null;
  #ended;

  constructor(ended) {
    this.#ended = ended;
  }

  get playing() {
    return this.#run !== null;
  }

  /** The time in the recording that is being heard, while it plays. */
  get time_s() {
    const { context, start_s, zero, queued_s } = this.#run;
    return zero === null ? start_s : Math.min(Math.max(context.currentTime - zero, start_s), queued_s);
  }

  stop() {
    if (!this.#run) return;
    const time_s = this.time_s;
    this.#run.controller.abort();
    this.#run.context.close();
    this.#run = sounding = null;
    this.#ended(time_s);
  }

  async play(source, start_s, end_s) {
    sounding?.stop();
    sounding = this;
    // At the source's own rate, so that the stretches join sample for sample.
    const context = new AudioContext({ sampleRate: source.sample_rate / Math.ceil(source.sample_rate / MOST_RATE) });
    // `zero` is the context's time at which the recording's time 0 would have been played.
    const run = { context, controller: new AbortController(), start_s, queued_s: start_s, zero: null };
    this.#run = run;
    try {
      await this.#queue(run, source, end_s);
    } finally {
      if (this.#run === run) this.stop();
    }
  }

  async #queue(run, source, end_s) {
    const { context, controller } = run;
    const rate = source.sample_rate;
    const volume = new GainNode(context);
    volume.connect(context.destination);
    let gain = MOST_GAIN;
    let playing = null;
    for (const index of source.indices(source.base, run.start_s, end_s)) {
      const stretch = await source.sound(index, controller.signal);
      controller.signal.throwIfAborted();
      const first = Math.max(Math.round(run.start_s * rate) - index * stretch.length, 0);
      const samples = stretch.subarray(first, Math.round(end_s * rate) - index * stretch.length);
      if (!samples.length) continue;
      const at_s = (index * stretch.length + first) / rate;
      if (run.zero === null || run.zero + at_s < context.currentTime) {
        run.zero = Math.ceil((context.currentTime + LEAD_S) * context.sampleRate) / context.sampleRate - at_s; // or it came late
      }
      // Quiet audio is amplified. The gain only ever falls, so that the noise does not pump.
      gain = Math.min(gain, PEAK / samples.reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 0));
      volume.gain.setValueAtTime(gain, run.zero + at_s);
      const buffer = new AudioBuffer({ length: samples.length, sampleRate: context.sampleRate });
      buffer.copyToChannel(samples, 0);
      const node = new AudioBufferSourceNode(context, { buffer, playbackRate: rate / context.sampleRate });
      node.connect(volume);
      node.start(run.zero + at_s);
      run.queued_s = at_s + samples.length / rate;
      const before = playing;
      playing = new Promise((resolve) => (node.onended = resolve));
      await before; // so two stretches are held at most
    }
    await playing;
  }
}
