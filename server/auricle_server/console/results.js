// Sends the chosen audio to the chosen task, and shows what comes back.

import { call, send } from "./api.js";
import { $, chip, element, handler, latest, percent, row } from "./page.js";
import * as picture from "./picture.js";
import { current } from "./tasks.js";

const MAX_SHOWN = 500;

const asking = latest();
let audio = null;
let query = null;

export async function analyse(file = audio) {
  audio = file;
  if (!audio || !current) return;
  const request = { body: audio, signal: asking() };
  query = { task: current.task, version: current.version };
  $("audio-name").textContent = audio.name;
  $("results").hidden = true;
  $("busy").hidden = false;
  picture.clear("");
  try {
    const [clip, detection] = await Promise.all(["classify", "detect"].map((path) => call("POST", path, query, request)));
    const events = detection.events.slice(0, MAX_SHOWN);
    showScores(clip);
    showEvents(detection, events);
    $("results").hidden = false;
    await picture.draw(file, detection, events);
  } finally {
    if (!request.signal.aborted) $("busy").hidden = true;
  }
}

function showScores({ status, predictions, warnings }) {
  Object.assign($("status"), { textContent: status, className: `chip ${status}` });
  $("warnings").textContent = warnings.join(" ");
  const cells = predictions.flatMap(({ label, score }) => [
    element("span", {}, label),
    element("span", { className: "meter", style: `--score: ${100 * score}%` }),
    element("span", {}, percent(score)),
  ]);
  $("scores").replaceChildren(...cells);
}

function showEvents(detection, events) {
  const rows = events.map((event) => {
    const label = element("button", { className: "label", title: "Play", onclick: () => picture.play(event) }, event.label);
    const score = element("span", {}, `${percent(event.score)} `, event.status === "ok" ? "" : chip(event.status, event.status));
    return row(label, clock(event.start_s), clock(event.end_s), score);
  });
  $("events").replaceChildren(...rows);
  const total = detection.events.length;
  $("event-note").textContent = total > MAX_SHOWN ? `The first ${MAX_SHOWN} of ${total}. The tables have them all.`
    : total ? "" : "The task found no event that it stands behind.";
}

function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

async function download({ target: { dataset } }) {
  const name = `${audio.name.replace(/\.[^.]*$/, "")}.${dataset.suffix}`;
  const response = await send("POST", "detect", { ...query, format: dataset.format }, { body: audio });
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

for (const button of document.querySelectorAll("[data-format]")) button.onclick = handler(download);
