// The list of tasks, one task's versions, and the writes.

import { call } from "./api.js";
import { $, chip, element, handler, latest, notify, percent, row } from "./page.js";

const listing = latest();
const showing = latest();
let next = null;

/** The chosen task's detail. The page hears `task` when it or its live version changes. */
export let current = null;

export async function listTasks(after = "") {
  const prefix = $("prefix").value.trim().toLowerCase();
  const page = await call("GET", "tasks", { prefix, after }, { signal: listing() });
  const buttons = page.tasks.map((task) => {
    const about = task.error ? "damaged" : `${task.labels.length} labels · ${percent(task.accuracy)}`;
    const properties = { value: task.task, onclick: handler(() => choose(task.task)) };
    return element("button", properties, task.task, element("small", {}, `v${task.version} · ${about}`));
  });
  $("tasks")[after ? "append" : "replaceChildren"](...buttons);
  next = page.next;
  $("more").hidden = !next;
  if (!current && buttons.length) await choose(buttons[0].value);
  markCurrent();
}

async function choose(task) {
  const before = current;
  current = await call("GET", `tasks/${task}`, {}, { signal: showing() });
  markCurrent();
  const window_s = current.manifest && current.manifest.front_end.window / current.manifest.front_end.sample_rate;
  $("detail").hidden = false;
  $("task-name").textContent = task;
  $("about").textContent = current.error ?? `${current.manifest.kind} · ${+window_s.toFixed(3)} s windows`;
  $("label-count").textContent = `${current.labels.length} labels`;
  $("labels").replaceChildren(...current.labels.map((label) => chip(label)));
  $("versions").replaceChildren(...current.versions.toReversed().map(versionRow));
  if (before?.task !== task || before.version !== current.version) dispatchEvent(new Event("task"));
}

function markCurrent() {
  for (const button of $("tasks").children) button.ariaCurrent = button.value === current?.task;
}

function versionRow({ version, accuracy, published_at, published_by, digest }) {
  const state = element("span", { className: "bar" });
  if (version === current.version) {
    state.append(chip("live", "live"));
  } else {
    const verb = version < current.version ? "Roll back" : "Make live";
    state.append(element("button", { onclick: handler(() => makeLive(version)) }, verb));
  }
  if (version === current.rollout?.version) state.append(chip(current.rollout.mode, current.rollout.mode));
  const at = new Date(published_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return row(version, percent(accuracy), at, published_by, digest.slice(0, 12), state);
}

async function makeLive(version) {
  const { task, revision } = current;
  try {
    // The revision on show, so that another operator's write is not undone unseen.
    const request = { body: JSON.stringify({ version }), headers: { "If-Match": `"${revision}"` } };
    await call("PUT", `tasks/${task}/live`, {}, request);
    notify(`${task} version ${version} is live.`);
  } finally {
    await choose(task);
    await listTasks();
  }
}

async function publish(event) {
  event.preventDefault();
  const task = $("publish-as").value.trim();
  const query = { live: $("publish-live").checked, ...(task && { task }) };
  const reply = await call("POST", "tasks", query, { body: $("task-file").files[0] });
  const { added, removed } = reply.labels_changed ?? {};
  const changed = added ? ` Labels added: ${added.join(", ") || "none"}. Removed: ${removed.join(", ") || "none"}.` : "";
  $("publish").reset();
  await choose(reply.task);
  await listTasks();
  notify(`${reply.task} version ${reply.version} is ${reply.live ? "live" : "stored"}.${changed}`);
}

$("prefix").oninput = handler(() => listTasks());
$("more").onclick = handler(() => listTasks(next));
$("publish").onsubmit = handler(publish);
$("token").onchange = handler(() => listTasks());
