// What changes a task. Each write names the revision on show, so it undoes nobody's work unseen.

import { $, confirmed, handler, notify } from "../viewer/page.js";
import { call } from "./api.js";
import { choose, current, refresh } from "./tasks.js";

const MAX_HEADER_BYTES = 2 ** 24;
const NAMED_LABELS = 10;

let writing = false;

/**
 * For a button. The second click of a double click, or any during a write, does nothing.
 * `action` gets the task that was on show at the click, also when it is tried again.
 */
export function write(action) {
  const once = handler(async (live) => {
    writing = true;
    try {
      await action(live);
    } catch (error) {
      if (error.code !== "conflict") throw error;
      await refresh();
      throw new Error("Someone else has just changed this task, so nothing was done. Check its versions first.");
    } finally {
      writing = false;
    }
  });
  return (event) => {
    event.preventDefault();
    if (!writing && !(event.detail > 1)) once(current);
  };
}

const atRevision = ({ revision }) => ({ "If-Match": `"${revision}"` });

function listed(labels) {
  const more = labels.length - NAMED_LABELS;
  return labels.slice(0, NAMED_LABELS).join(", ") + (more > 0 ? `, and ${more} more` : "");
}

/** Asks first, if a caller would get other labels than it does now. */
async function mayReplace(live, labels, what) {
  const [before, after] = [new Set(live.labels), new Set(labels)];
  const changes = { Removed: [...before.difference(after)], Added: [...after.difference(before)] };
  const lines = Object.entries(changes).flatMap(([how, names]) => (names.length ? `${how}: ${listed(names)}` : []));
  if (live.error || !lines.length) return true;
  const text = `Programs that call ${live.task} may depend on the labels of version ${live.version}.\n\n${lines.join("\n")}`;
  return confirmed(`${what} has other labels`, text, "Make it live");
}

export async function makeLive(live, version) {
  if (!(await mayReplace(live, await call("GET", `tasks/${live.task}/labels`, { version }), `Version ${version}`))) return;
  await call("PUT", `tasks/${live.task}/live`, {}, { body: JSON.stringify({ version }), headers: atRevision(live) });
  await refresh();
  notify(`${live.task} version ${version} is live.${live.rollout ? ` The ${live.rollout.mode} has ended.` : ""}`);
}

export async function stopRollout(live) {
  await call("DELETE", `tasks/${live.task}/rollout`, {}, { headers: atRevision(live) });
  await refresh();
  notify(`The ${live.rollout.mode} has stopped. Version ${live.version} answers every request.`);
}

/** A task file's ID and labels. Null for any other file, of which the server says what is wrong. */
async function peek(file) {
  try {
    const size = new DataView(await file.slice(0, 8).arrayBuffer()).getUint32(0, true);
    const header = JSON.parse(await file.slice(8, 8 + Math.min(size, MAX_HEADER_BYTES)).text());
    const { task, labels } = JSON.parse(header.__metadata__.auricle);
    return { task, labels: labels.map(({ name }) => name) };
  } catch {
    return null;
  }
}

async function publish() {
  const [file] = $("task-file").files;
  const offered = await peek(file);
  const task = $("publish-as").value.trim() || offered?.task;
  const query = { live: $("publish-live").checked, ...(task && { task }) };
  const absent = (error) => (error.code === "not_found" ? null : Promise.reject(error));
  const live = offered && query.live && (await call("GET", `tasks/${encodeURIComponent(task)}`).catch(absent));
  if (live && !(await mayReplace(live, offered.labels, "This file"))) return;
  const reply = await call("POST", "tasks", query, { body: file, headers: live ? atRevision(live) : {} });
  $("publish").reset();
  await choose(reply.task);
  notify(`${reply.task} version ${reply.version} is ${reply.live ? "live" : "stored"}.`);
}

$("publish").onsubmit = write(publish);
