// Shows the hit in hand and those to come, and takes the answers.

import { $, element, handler, notify, report } from "../viewer/page.js";
import { Viewer } from "../viewer/viewer.js";
import { get, post } from "./api.js";
import { box, decidedBox, overlap, place, showIn, stretch } from "./moments.js";
import { Queue } from "./queue.js";
import { go, labelState, on, refresh, state, update } from "./state.js";

// Nobody judges a hit sooner than this, so an earlier key or click was meant for the one before.
const SETTLE_MS = 300;
const THUMBNAILS = 4;

const viewer = new Viewer($("hit-picture"));
const queue = new Queue(draw);
const taken = []; // this tab's decisions and skips
let shown = null;
let settledAt = Infinity;
let isSending = false;
let showError = null;

const thumbnails = Array.from({ length: THUMBNAILS }, (_, position) => {
  const picture = element("div");
  const caption = element("button", { className: "link", title: "Judge this one now" });
  const item = element("li", { hidden: true }, picture, caption);
  caption.onclick = () => isSending || queue.bring(queue.waiting[position]);
  $("next").append(item);
  return { item, caption, viewer: new Viewer(picture, { compact: true }), hit: null };
});

function draw() {
  if (queue.current !== shown) show(queue.current);
  const isEmpty = !shown || showError !== null;
  const error = shown ? showError : queue.error;
  $("hit-picture").inert = isEmpty;
  $("no-hit").hidden = !isEmpty;
  $("no-hit-why").textContent = error?.message ?? whyNoHit();
  $("again").hidden = !error;
  $("learning").hidden = !queue.isLoading || queue.order === "detected";
  for (const id of ["yes", "no", "other", "replay"]) $(id).ariaDisabled = isSending || settledAt === Infinity;
  $("skip").ariaDisabled = isSending || !shown;
  $("undo").ariaDisabled = isSending || !lastStep();
  thumbnails.forEach((thumbnail, position) => drawThumbnail(thumbnail, queue.waiting[position]));
}

function whyNoHit() {
  const isWorking = state.server.jobs.some((job) => !job.error);
  if (queue.order === "detected" && isWorking) return "Detections appear as the task gets through the recordings.";
  if (queue.order === "detected" && !queue.isLoading) return "That was the task's last detection. For what it missed, choose “Hits that teach most” below.";
  if (!state.server.indexed) return "The first hits appear when the recordings are indexed.";
  return queue.isLoading ? "Finding hits…" : "There are no more hits to offer.";
}

async function show(hit) {
  [shown, settledAt, showError] = [hit, Infinity, null];
  viewer.stop();
  viewer.setBoxes([]);
  $("where").textContent = hit ? place(hit) : "";
  if (!hit) return;
  try {
    const source = await showIn(viewer, hit, 1.5, () => hit === shown);
    if (!source) return;
    if ($("autoplay").checked && navigator.userActivation.hasBeenActive) play();
    setTimeout(() => {
      if (hit === shown && settledAt === Infinity) settledAt = performance.now();
      draw();
    }, SETTLE_MS);
    // Earlier answers would sway those of the fair sample.
    const nearby = hit.stratum ? [] : await get("decisions", { file: hit.file });
    if (hit === shown) viewer.setBoxes([...nearby.map((x) => decidedBox(x, source)), box(hit, source, { label: `${state.label}?` })]);
  } catch (error) {
    if (hit === shown) showError = error;
    draw();
  }
}

function drawThumbnail(thumbnail, hit) {
  thumbnail.item.hidden = !hit;
  if (!hit || (thumbnail.hit && place(thumbnail.hit) === place(hit))) return;
  thumbnail.hit = hit;
  thumbnail.caption.textContent = place(hit);
  showIn(thumbnail.viewer, hit, 0.3, () => thumbnail.hit === hit).catch(() => thumbnail.viewer.open(null));
}

const play = () => shown && viewer.play(shown.start_s, shown.end_s);
const mayAnswer = (event) => !isSending && !showError && event.timeStamp >= settledAt;

async function sending(work) {
  isSending = true;
  draw();
  try {
    await work();
  } finally {
    isSending = false;
    draw();
  }
}

/** The next hit comes only when the answer is on disk. */
async function answer(hit, label) {
  if (hit !== queue.current || isSending) return;
  const { band_hz, stratum } = hit;
  await sending(async () => {
    try {
      const reply = await post("decide", { ...stretch(hit), band_hz, stratum, asked: state.label, label });
      taken.push(reply.decision);
      update(reply.state);
    } catch (error) {
      if (error.code !== "conflict") return notify(`Not saved. ${error.message}`, true, () => answer(hit, label));
      report(error);
      await refresh();
    }
    if (hit === queue.current) queue.advance();
  });
}

/** What Undo takes back: this tab's last answer, or else the table's, but never the example. */
function lastStep() {
  const last = taken.at(-1) ?? state.server.recent[0];
  const example = last?.asked && labelState(last.asked)?.example;
  return example && overlap(example, last) && state.order !== "detected" ? null : last;
}

export async function undo(decision) {
  if (!decision || isSending) return;
  await sending(async () => {
    if (decision.asked) update(await post("undo", decision));
    const position = taken.findLastIndex((other) => overlap(other, decision));
    if (position >= 0) taken.splice(position, 1);
    const step = decision.stratum ? "check" : "teach";
    const label = decision.asked ?? decision.sought;
    if (!labelState(label) && !Object.hasOwn(state.server.detected, label)) return;
    if (step !== state.step || label !== state.label) go({ step, label });
    if (decision.playable) queue.bring({ ...decision });
    queue.refill();
  });
}

function skip() {
  taken.push({ ...shown, asked: null, sought: state.label });
  queue.skip();
}

function askForLabel() {
  const hit = shown;
  $("other-form").reset();
  $("other-form").onsubmit = handler((event) => {
    event.preventDefault();
    $("other-dialog").close();
    return answer(hit, $("other-name").value);
  });
  $("other-dialog").showModal();
}

const giveLabel = (name) => (event) => mayAnswer(event) && answer(shown, name);

const onClick = (action) => handler((event) => {
  if (event.detail) $("hit").focus({ preventScroll: true }); // or Space would press the button again
  return event.detail > 1 || action(event);
});

let drawnOthers = null;

/** A no is saved as background, so the sound of another label must get that label. */
function drawOthers() {
  const names = state.server.labels.map(({ name }) => name);
  const wanted = JSON.stringify([state.label, names]);
  if (wanted === drawnOthers) return;
  drawnOthers = wanted;
  const buttons = names.flatMap((name, position) => {
    const key = element("kbd", { ariaHidden: true, hidden: position >= 9 }, `${position + 1}`);
    return name === state.label ? [] : element("button", { onclick: onClick(giveLabel(name)) }, name, key);
  });
  $("others").replaceChildren(element("span", { className: "quiet" }, "Or is it"), ...buttons);
  $("others").hidden = !buttons.length;
  $("no-text").textContent = buttons.length ? "None of these" : "No";
}

const actions = {
  yes: (event) => mayAnswer(event) && answer(shown, state.label),
  no: (event) => mayAnswer(event) && answer(shown, null),
  other: (event) => mayAnswer(event) && askForLabel(),
  skip: (event) => (mayAnswer(event) || showError) && skip(),
  replay: play,
  undo: () => undo(lastStep()),
};
const keys = { y: "yes", n: "no", l: "other", s: "skip", u: "undo", " ": "replay" };

for (const [id, action] of Object.entries(actions)) $(id).onclick = onClick(action);

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=range], [type=checkbox]), dialog *");
  if ($("reviewing").hidden || isTyping || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (event.key === " " && event.target.matches("button, input, select, summary")) return;
  const numbered = /^[1-9]$/.test(event.key) && state.server.labels[event.key - 1];
  const action = numbered ? giveLabel(numbered.name) : actions[keys[event.key.toLowerCase()]];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) handler(action)(event);
});

$("other-cancel").onclick = () => $("other-dialog").close();
$("order").onchange = () => go({ order: $("order").value });
$("again").onclick = () => {
  if (shown) show(shown);
  queue.refill();
};

on("move", () => {
  $("order").value = state.order;
  queue.restart();
  if (!$("reviewing").hidden) $("hit").focus({ preventScroll: true });
});

on("change", () => {
  if (!state.step) return;
  drawOthers();
  $("order").querySelector("[value=detected]").hidden = !Object.hasOwn(state.server.detected, state.label);
  for (const option of $("order").querySelectorAll(":not([value=detected])")) option.disabled = !labelState();
  if (!queue.waiting.length && !queue.isLoading && !queue.error) queue.refill();
  else draw();
});
