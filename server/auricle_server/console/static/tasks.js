// The list of tasks, and which is chosen. Both follow the server, whoever changes it.

import { $, counted, element, latest, percent } from "../viewer/page.js";
import { call } from "./api.js";

const POLL_MS = 3000;
const TYPING_MS = 200;

const refreshing = latest();
let timer;
let pages = 1;

/** The chosen task's detail. The page hears `detail` at each refresh, and `task` at a new live file. */
export let current = null;

/** It is in the address, so that a reload or a link gives the same task. */
const chosen = () => location.hash.slice(1);

export function choose(task) {
  history.replaceState(null, "", `#${task}`);
  return refresh();
}

export async function refresh() {
  const signal = refreshing();
  clearTimeout(timer);
  try {
    const { tasks, next } = await list(signal);
    const detail = await chosenDetail(tasks[0]?.task, signal);
    signal.throwIfAborted();
    // The two replies may lie on each side of a write, and the detail is the later.
    showList(tasks.flatMap((each) => (each.task === chosen() ? (detail ?? []) : each)));
    $("more").hidden = !next;
    $("task-note").textContent = tasks.length ? "" : search() ? `No task's ID has “${search()}” in it.` : "There are no tasks yet. Publish one.";
    setCurrent(detail, chosen() && `${chosen()} has been deleted, or has no live version.`);
  } catch (error) {
    if (signal.aborted) return;
    $("task-note").textContent = error.message;
    if (!error.passing) return forget(); // only another key can help, so it stops asking
  }
  timer = setTimeout(() => document.hidden || refresh(), POLL_MS);
}

const search = () => $("search").value.trim().toLowerCase();

async function list(signal) {
  const found = { tasks: [], next: "" };
  for (let count = 0; count < pages && found.next !== null; count++) {
    const page = await call("GET", "tasks", { contains: search(), after: found.next }, { signal });
    found.tasks.push(...page.tasks);
    found.next = page.next;
  }
  return found;
}

/** Null if it has been deleted. A task that is not for this key gives way to `first`. */
async function chosenDetail(first, signal) {
  if (chosen()) {
    try {
      return await call("GET", `tasks/${encodeURIComponent(chosen())}`, {}, { signal });
    } catch (error) {
      if (error.code === "not_found") return null;
      if (!["forbidden", "bad_request"].includes(error.code)) throw error;
    }
  }
  history.replaceState(null, "", `#${first ?? ""}`);
  return first ? chosenDetail(null, signal) : null;
}

function forget() {
  showList([]);
  $("more").hidden = true;
  setCurrent(null, "");
}

/** `absence` is what to say if there is no detail. */
function setCurrent(detail, absence) {
  const before = current;
  current = detail;
  dispatchEvent(new CustomEvent("detail", { detail: absence }));
  if (["task", "version", "digest"].some((field) => before?.[field] !== detail?.[field])) dispatchEvent(new Event("task"));
}

/** A task keeps its button, so that a refresh loses neither a click nor the focus. */
function showList(tasks) {
  const old = new Map([...$("tasks").children].map((button) => [button.value, button]));
  const buttons = tasks.map(({ task, version, labels, accuracy, error }) => {
    const button = old.get(task) ?? element("button", { value: task, onclick: () => choose(task) }, task, element("small", {}));
    const about = `v${version} · ${error ? "damaged" : `${counted(labels.length, "label")} · ${percent(accuracy)}`}`;
    if (button.lastChild.textContent !== about) button.lastChild.textContent = about;
    button.ariaCurrent = task === chosen();
    return button;
  });
  if (`${[...old.keys()]}` !== `${tasks.map(({ task }) => task)}`) $("tasks").replaceChildren(...buttons);
  if (!old.size) buttons.find(({ value }) => value === chosen())?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

$("search").oninput = $("token").oninput = () => {
  pages = 1;
  refreshing();
  clearTimeout(timer);
  timer = setTimeout(refresh, TYPING_MS);
};
$("more").onclick = () => {
  pages++;
  refresh();
};
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
