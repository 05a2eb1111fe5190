// The hits to come. Retraining replaces those that wait, and never the one that is being judged.

import { oneAtATime, post } from "./api.js";
import { overlap, stretch } from "./moments.js";
import { state } from "./state.js";

const MOST_SKIPPED = 1000;

export class Queue {
  current = null;
  waiting = [];
  isLoading = false;
  error = null;
  #skipped = [];
  #settled = []; // while a reply was on its way, which may therefore still hold them
  #generation = 0;

  constructor(onchange) {
    this.onchange = onchange;
  }

  get order() {
    return state.step === "check" ? "sample" : state.order;
  }

  restart() {
    this.#generation += 1;
    Object.assign(this, { current: null, waiting: [], error: null });
    this.refill();
  }

  /** The current hit has its answer. */
  advance() {
    this.#settled.push(this.current);
    this.current = this.waiting.shift() ?? null;
    this.refill();
  }

  skip() {
    this.#skipped = [...this.#skipped, this.current].slice(-MOST_SKIPPED);
    this.advance();
  }

  /** Makes this the current hit: one that was waiting, or whose answer was taken back. */
  bring(hit) {
    const isOther = (other) => other && !overlap(other, hit);
    this.#skipped = this.#skipped.filter(isOther);
    this.waiting = [this.current, ...this.waiting].filter(isOther);
    this.current = hit;
    this.onchange();
  }

  refill() {
    this.#load();
    this.onchange();
  }

  #load = oneAtATime(async () => {
    const isReady = this.order === "detected" || state.server.indexed;
    if (!isReady || !["teach", "check"].includes(state.step)) return;
    const generation = this.#generation;
    this.#settled = [];
    this.isLoading = true;
    const wanted = { label: state.label, order: this.order, skipped: this.#skipped.map(stretch) };
    const [hits, error] = await post("hits", wanted).then((hits) => [hits, null], (error) => [this.waiting, error]);
    this.isLoading = false;
    if (generation !== this.#generation) return;
    const seen = [...this.#settled, this.current].filter(Boolean);
    this.waiting = hits.filter((hit) => !seen.some((other) => overlap(hit, other)));
    this.current ??= this.waiting.shift() ?? null;
    this.error = error;
    setTimeout(this.onchange); // by when the next load, if one is owed, has begun
  });
}
