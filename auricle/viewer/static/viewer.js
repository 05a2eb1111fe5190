// A spectrogram that zooms and plays, with axes, boxes and a play head.

import { frequencyTicks, showTicks, timeTicks } from "./axes.js";
import { boxNodes, cover } from "./boxes.js";
import { listen, listenToBar } from "./gestures.js";
import { clock, element, report } from "./page.js";
import { Player } from "./player.js";
import { Spectrogram } from "./spectrogram.js";

const CLOSEST_TILES = 0.5; // of the finest level
const KEY_PAN = 0.2;

const part = (className, ...children) => element("div", { className }, ...children);
const button = (className, title, onclick, ...text) => element("button", { className, title, ariaLabel: title, onclick }, ...text);

export class Viewer {
  #root;
  #options;
  #source = null;
  #view = { start_s: 0, end_s: 1 };
  #boxes = [];
  #head_s = 0;
  #frame = 0; // the animation frame that has been asked for
  #staleCanvas = false;
  #staleMarks = false; // boxes and ticks stay while tiles arrive, so that no click on one is lost

  #canvas = element("canvas", {});
  #layer = part("boxes");
  #sketch = element("div", { className: "box sketch", hidden: true });
  #head = part("head");
  #failure = element("div", { className: "failure", hidden: true });
  #picture = part("picture", this.#canvas, this.#layer, this.#sketch, this.#head, this.#failure);
  #times = part("axis times");
  #frequencies = part("axis frequencies");
  #thumb = part("thumb");
  #clock = element("span", { className: "clock" });
  #toggle = button("play", "Play", () => this.#playOrStop());
  #draws = button("draws", "Draw a box", () => (this.#draws.ariaPressed = this.#draws.ariaPressed !== "true"), "Draw a box");

  #spectrogram = new Spectrogram(this.#canvas, () => this.#repaint(), (error) => this.#fail(error));
  #resizes = new ResizeObserver(() => this.#redraw());
  #player = new Player((time_s) => {
    this.#head_s = time_s;
    this.#animate();
  });

  /**
   * `compact` has no tools and no zoom, and a click plays it. With `onbox(box)`, a drag draws a box.
   * `onpick(box)` is for a click on a box's label, which otherwise plays it.
   */
  constructor(root, options = {}) {
    this.#root = root;
    this.#options = { onpick: (box) => this.play(box.start_s, box.end_s), ...options };
    root.classList.add("viewer", options.compact ? "compact" : "full");
    root.replaceChildren(this.#frequencies, this.#picture);
    if (options.compact) this.#picture.onclick = () => (this.playing ? this.stop() : this.play());
    else this.#addTools();
    this.#resizes.observe(this.#picture);
    this.open(null);
  }

  get playing() {
    return this.#player.playing;
  }

  /** `{ start_s, end_s }` of what is shown. */
  get view() {
    return { ...this.#view };
  }

  open(source, start_s = 0, end_s = source?.duration_s) {
    this.stop();
    this.#spectrogram.reset();
    this.#source = source;
    this.#boxes = [];
    this.#failure.hidden = true;
    this.#root.classList.toggle("empty", !source);
    this.#root.ariaBusy = Boolean(source);
    this.show(start_s, end_s);
    this.#head_s = this.#view.start_s;
  }

  /** Each is `{ start_s, end_s }`, and may have `low_hz`, `high_hz`, a `label` and a `kind`. */
  setBoxes(boxes) {
    this.#boxes = boxes.toSorted((a, b) => a.start_s - b.start_s);
    this.#redraw();
  }

  show(start_s, end_s) {
    if (!this.#source) return;
    const span_s = this.#allowed(end_s - start_s);
    const first_s = Math.min(Math.max((start_s + end_s - span_s) / 2, 0), this.#source.duration_s - span_s);
    this.#view = { start_s: first_s, end_s: first_s + span_s };
    this.#redraw();
  }

  /** By default, what is shown. */
  play(start_s = this.#view.start_s, end_s = this.#view.end_s) {
    if (!this.#source) return;
    this.#player.play(this.#source, Math.max(start_s, 0), Math.min(end_s, this.#source.duration_s)).catch(report);
    this.#animate();
  }

  stop() {
    this.#player.stop();
  }

  destroy() {
    this.open(null);
    this.#resizes.disconnect();
    this.#root.replaceChildren();
  }

  #addTools() {
    const zoomIn = () => this.#zoom(0.5, this.#focus());
    const zoomOut = () => this.#zoom(2, this.#focus());
    const whole = () => this.show(0, this.#source.duration_s);
    const zooms = part("zooms", button("", "Zoom out", zoomOut, "−"), button("", "Zoom in", zoomIn, "+"), button("", "Show all", whole, "All"));
    Object.assign(this.#draws, { hidden: !this.#options.onbox, ariaPressed: Boolean(this.#options.onbox) });
    const bar = part("scrollbar", this.#thumb);
    this.#root.append(this.#times, bar, part("tools", this.#toggle, this.#clock, this.#draws, zooms));

    listenToBar(bar, this.#thumb, (x) => this.#pan(this.#across(x * this.#source.duration_s) - 0.5));
    listen(this.#picture, {
      zoom: (factor, x) => this.#zoom(factor, x),
      pan: (by) => this.#pan(by),
      click: (x) => this.#seek(this.#time(x)),
      draws: (event) => this.#draws.ariaPressed === "true" && !event.shiftKey,
      sketch: (from, to, done) => this.#sketchBox(from, to, done),
    });
    const keys = {
      " ": () => this.#playOrStop(),
      "+": zoomIn,
      "=": zoomIn,
      "-": zoomOut,
      0: whole,
      ArrowLeft: () => this.#pan(-KEY_PAN),
      ArrowRight: () => this.#pan(KEY_PAN),
    };
    Object.assign(this.#picture, { tabIndex: 0, role: "group" });
    this.#picture.ariaLabel = "Spectrogram. Space plays, plus and minus zoom, 0 shows all, and the arrows move.";
    this.#picture.onkeydown = (event) => {
      if (!keys[event.key] || event.target !== this.#picture || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      event.stopPropagation();
      keys[event.key]();
    };
  }

  get #span_s() {
    return this.#view.end_s - this.#view.start_s;
  }

  /** A share of the picture's width -> seconds. */
  #time(x) {
    return this.#view.start_s + x * this.#span_s;
  }

  #across(at_s) {
    return (at_s - this.#view.start_s) / this.#span_s;
  }

  #inView(at_s) {
    return this.#view.start_s <= at_s && at_s <= this.#view.end_s;
  }

  #allowed(span_s) {
    return Math.min(Math.max(span_s, CLOSEST_TILES * this.#source.span_s(0)), this.#source.duration_s);
  }

  /** Keys and buttons zoom on the play head, if it is in view. */
  #focus() {
    return this.#head_s > 0 && this.#inView(this.#head_s) ? this.#across(this.#head_s) : 0.5;
  }

  #zoom(factor, x) {
    const span_s = this.#allowed(factor * this.#span_s);
    const changes = Math.abs(span_s / this.#span_s - 1) > 1e-6;
    const start_s = this.#time(x) - x * span_s;
    this.show(start_s, start_s + span_s);
    return changes;
  }

  #pan(by) {
    this.show(this.#time(by), this.#time(1 + by));
  }

  #seek(at_s) {
    if (this.playing) this.play(at_s, Infinity);
    this.#head_s = at_s;
    this.#animate();
  }

  #playOrStop() {
    if (this.playing) return this.stop();
    const goesOn = this.#inView(this.#head_s) && this.#head_s < this.#source.duration_s - 0.01;
    this.play(goesOn ? this.#head_s : this.#view.start_s, Infinity);
  }

  #sketchBox(from, to, done) {
    this.#sketch.hidden = !from || done;
    if (!from) return;
    const box = {
      start_s: this.#time(Math.min(from.x, to.x)),
      end_s: this.#time(Math.max(from.x, to.x)),
      low_hz: this.#source.hertz(Math.min(from.y, to.y)),
      high_hz: this.#source.hertz(Math.max(from.y, to.y)),
    };
    cover(this.#sketch, box, this.#source, this.#view);
    if (done && box.end_s > box.start_s) this.#options.onbox(box);
  }

  #fail(error) {
    const again = (event) => {
      event.stopPropagation();
      this.#failure.hidden = true;
      this.#spectrogram.reset();
      this.#redraw();
    };
    this.#failure.replaceChildren(element("span", {}, error.message), element("button", { onclick: again }, "Try again"));
    this.#failure.hidden = false;
  }

  #redraw() {
    this.#staleMarks = true;
    this.#repaint();
  }

  #repaint() {
    this.#staleCanvas = true;
    this.#root.ariaBusy = Boolean(this.#source);
    this.#animate();
  }

  #animate() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (!this.#source) return;
      if (this.playing) this.#follow();
      if (this.#staleCanvas) this.#draw();
      this.#drawHead();
    });
  }

  /** Turns the page when the play head runs off it, but not if the user has moved away. */
  #follow() {
    const before_s = this.#head_s;
    this.#head_s = this.#player.time_s;
    const ranOff = this.#inView(before_s) && this.#head_s > this.#view.end_s;
    if (ranOff && !this.#options.compact) this.#pan(this.#across(this.#head_s));
    this.#animate();
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#picture;
    if (!width) return; // it is hidden, and will be resized
    const [source, view] = [this.#source, this.#view];
    this.#staleCanvas = false;
    this.#root.ariaBusy = this.#spectrogram.draw(source, view.start_s, view.end_s, Math.round(width * Math.min(devicePixelRatio, 2)));
    if (!this.#staleMarks) return;
    this.#staleMarks = false;
    this.#layer.replaceChildren(...boxNodes(this.#boxes, source, view, width, this.#options.onpick));
    showTicks(this.#times, "left", timeTicks(view.start_s, view.end_s, width));
    showTicks(this.#frequencies, "bottom", frequencyTicks(source, height));
    this.#thumb.style.setProperty("--start", view.start_s / (source.duration_s - this.#span_s || 1));
    this.#thumb.style.setProperty("--size", `${(100 * this.#span_s) / source.duration_s}%`);
  }

  #drawHead() {
    const verb = this.playing ? "Pause" : "Play";
    Object.assign(this.#toggle, { title: verb, ariaLabel: verb });
    this.#root.classList.toggle("playing", this.playing);
    this.#head.hidden = !this.#inView(this.#head_s) || !(this.playing || this.#head_s > 0);
    this.#head.style.left = `${100 * this.#across(this.#head_s)}%`;
    this.#clock.textContent = `${clock(this.#head_s)} / ${clock(this.#source.duration_s)}`;
  }
}
