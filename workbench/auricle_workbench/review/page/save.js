// The last step: what the task will hold, and saving or publishing it.

import { $, confirmed, element, handler, report, row } from "../viewer/page.js";
import { get, post } from "./api.js";
import { chosenPoint, range, whole } from "./figures.js";
import { on, state, thresholds } from "./state.js";

const USUAL_THRESHOLD = 0.5;
const FEW_EXAMPLES = 5;

let isNamedByUser = false;
let summarised = null;

function suggestedId(label) {
  const letters = label.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return letters.match(/[a-z0-9]+/g)?.join("-").slice(0, 63) ?? "task";
}

async function summaryRow({ name, yes, no, checked }) {
  const estimate = checked ? await get("estimate", { label: name }) : null;
  const point = estimate && chosenPoint(estimate, name);
  const figure = (interval) => (interval ? `${whole(interval.value)} (${range(interval)})` : "not checked");
  const threshold = point?.threshold ?? thresholds.get(name) ?? USUAL_THRESHOLD;
  return row(name, `${yes} yes, ${no} no`, threshold.toFixed(2), figure(point?.precision), figure(point?.recall));
}

async function summarise() {
  const { labels } = state.server;
  $("summary").replaceChildren(...labels.map(({ name, yes, no }) => row(name, `${yes} yes, ${no} no`, "…", "…", "…")));
  const thin = labels.filter(({ yes }) => yes < FEW_EXAMPLES).map(({ name }) => name);
  $("caution").textContent = thin.length ? `Expect misses and false alarms for ${thin.join(", ")}. Teach each label until it has at least ${FEW_EXAMPLES} yes.` : "";
  const wanted = summarised;
  const rows = await Promise.all(labels.map(summaryRow));
  if (wanted === summarised) $("summary").replaceChildren(...rows);
}

/** Asks before it replaces anything. `describe` makes the outcome's text from the reply. */
async function send(path, fields, outcome, describe) {
  const body = { task: $("task").value.trim(), thresholds: Object.fromEntries(thresholds), ...fields };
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
  const wanted = JSON.stringify([state.server?.labels, state.server?.indexed]);
  if (state.step !== "save" || wanted === summarised) return;
  summarised = wanted;
  const attempt = () => summarise().catch((error) => report(error, attempt));
  attempt();
});
