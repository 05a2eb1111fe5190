// The last step: what the task will hold, and saving or publishing it.

import { $, confirmed, element, handler, report, row } from "../viewer/page.js";
import { get, post } from "./api.js";
import { chosenPoint, chosenThreshold, range, whole } from "./figures.js";
import { on, state } from "./state.js";

const USUAL_THRESHOLD = 0.5;
const FEW_EXAMPLES = 5;

const leftOut = new Set();
let isNamedByUser = false;
let summarised = null;

function suggestedId(label) {
  const letters = label.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return letters.match(/[a-z0-9]+/g)?.join("-").slice(0, 63) ?? "task";
}

const keptLabels = () => state.server.labels.filter(({ name }) => !leftOut.has(name));

function labelRow({ name, yes, no }, ...figures) {
  const tick = element("input", { type: "checkbox", checked: !leftOut.has(name), title: "Put it in the task" });
  tick.onchange = () => {
    leftOut[tick.checked ? "delete" : "add"](name);
    drawCaution();
  };
  const line = row(element("label", {}, tick, name), `${yes} yes, ${no} no`, ...figures);
  const headings = $("summary").parentNode.tHead.rows[0].cells; // which a phone shows beside each cell
  for (const cell of [...line.cells].slice(1)) cell.dataset.heading = headings[cell.cellIndex].textContent;
  return line;
}

async function figuresOf({ name, checked }) {
  const estimate = checked ? await get("estimate", { label: name }) : null;
  const point = estimate && chosenPoint(estimate, name);
  const figure = (interval) => (interval ? `${whole(interval.value)} (${range(interval)})` : "not checked");
  const threshold = point?.threshold ?? chosenThreshold(name) ?? USUAL_THRESHOLD;
  return [threshold.toFixed(2), figure(point?.precision), figure(point?.recall)];
}

function drawCaution() {
  const thin = keptLabels().filter(({ yes }) => yes < FEW_EXAMPLES).map(({ name }) => name);
  const advice = `Teach each label until it has at least ${FEW_EXAMPLES} yes, or leave it out.`;
  $("caution").textContent = thin.length ? `Expect misses and false alarms for ${thin.join(", ")}. ${advice}` : "";
}

async function summarise() {
  const { labels, task } = state.server;
  $("summary").replaceChildren(...labels.map((label) => labelRow(label, "…", "…", "…")));
  $("afresh").textContent = task ? `This is a new task, learnt from your decisions alone. It keeps nothing of ${task}.` : "";
  drawCaution();
  const wanted = summarised;
  const figures = await Promise.all(labels.map(figuresOf));
  if (wanted === summarised) $("summary").replaceChildren(...labels.map((label, at) => labelRow(label, ...figures[at])));
}

/** Asks before it replaces anything. `describe` makes the outcome's text from the reply. */
async function send(path, fields, outcome, describe) {
  const labels = Object.fromEntries(keptLabels().map(({ name }) => [name, chosenThreshold(name) ?? null]));
  const body = { task: $("task").value.trim(), labels, ...fields };
  $("save").disabled = $("publish").disabled = true;
  outcome.replaceChildren("Making the task…");
  try {
    const reply = await post(path, body).catch(async (error) => {
      if (error.code !== "conflict") throw error;
      return (await confirmed("Replace it?", error.message, "Replace")) && post(path, { ...body, replace: true });
    });
    outcome.replaceChildren(...(reply ? describe(reply) : []));
  } catch (error) {
    outcome.replaceChildren(element("p", { className: "error" }, error.message));
  } finally {
    $("save").disabled = $("publish").disabled = false;
  }
}

const done = (text) => element("p", { className: "done" }, text);

$("task").oninput = () => (isNamedByUser = true);
$("save").onclick = handler(() =>
  send("save", {}, $("saved"), ({ path, command }) => [done(`Saved ${path}`), element("p", {}, "Run it with"), element("code", {}, command)]),
);
$("publishing").onsubmit = handler((event) => {
  event.preventDefault();
  const [url, token] = [$("url").value.trim(), $("token").value.trim()];
  return send("publish", { url, token }, $("published"), ({ task, version }) => [done(`${task} version ${version} is live at ${url}`)]);
});

on("move", handler(async () => {
  summarised = null;
  if (state.step !== "save") return;
  if (!isNamedByUser) $("task").value = suggestedId(state.label);
  for (const outcome of [$("saved"), $("published")]) outcome.replaceChildren();
  const usual = await get("server");
  $("url").value ||= usual;
}));

on("change", () => {
  const wanted = JSON.stringify([state.server?.labels, state.server?.thresholds, state.server?.indexed]);
  if (state.step !== "save" || wanted === summarised) return;
  summarised = wanted;
  const attempt = () => summarise().catch((error) => report(error, attempt));
  attempt();
});
