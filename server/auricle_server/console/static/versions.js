// The chosen task: its title, its versions and its roll-out.

import { $, chip, counted, element, percent, row } from "../viewer/page.js";
import { current } from "./tasks.js";
import { makeLive, stopRollout, write } from "./writes.js";

let drawn = null; // the task and the revision in the table

function showTitle(absence) {
  const { task, version, rollout, manifest, error } = current ?? {};
  const states = current ? [chip(`v${version} live`, "live")] : [];
  if (rollout) states.push(chip(`v${rollout.version} ${rollout.mode}`, rollout.mode));
  const window_s = manifest && Number((manifest.front_end.window / manifest.front_end.sample_rate).toFixed(3));
  document.title = task ? `${task} · auricle` : "auricle";
  $("task-name").textContent = task ?? "No task";
  $("states").replaceChildren(...states);
  $("about").textContent = manifest ? `${manifest.kind} · ${window_s} s windows` : (error ?? absence);
}

function showVersions() {
  const { versions = [], labels = [] } = current ?? {};
  $("detail").hidden = !current;
  $("versions").replaceChildren(...versions.toReversed().map(versionRow));
  $("label-count").textContent = counted(labels.length, "label");
  $("labels").replaceChildren(...labels.map((label) => chip(label)));
}

function versionRow({ version, accuracy, published_at, published_by, digest }) {
  const verb = version < current.version ? "Roll back" : "Make live";
  const state = version === current.version ? chip("live", "live")
    : version === current.rollout?.version ? chip(current.rollout.mode, current.rollout.mode)
    : element("button", { onclick: write((live) => makeLive(live, version)) }, verb);
  const at = new Date(published_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return row(`v${version}`, state, percent(accuracy), at, published_by, digest.slice(0, 12));
}

function showRollout({ version, mode, share }) {
  $("share").textContent = `Version ${version} is a ${mode} on ${percent(share)} of requests.`;
  $("stop-rollout").textContent = `Stop the ${mode}`;
  $("finish-rollout").textContent = `Finish: make v${version} live`;
}

function showAgreement({ compared, agreed, dropped }) {
  const rate = `It agreed with the live version on ${agreed.toLocaleString()} of ${counted(compared, "request")} (${percent(agreed / compared)}).`;
  const rest = dropped ? ` ${dropped.toLocaleString()} could not be compared.` : "";
  $("agreement").textContent = (compared ? rate : "No request has been compared yet.") + rest;
}

$("stop-rollout").onclick = write(stopRollout);
$("finish-rollout").onclick = write((live) => makeLive(live, live.rollout.version));

addEventListener("detail", ({ detail: absence }) => {
  const rollout = current?.rollout;
  $("rollout").hidden = !rollout;
  if (rollout) showAgreement(rollout.agreement);
  const revision = current ? `${current.task} ${current.revision} ${current.error}` : absence;
  if (revision === drawn) return; // or a button could go between its press and its release
  drawn = revision;
  showTitle(absence);
  showVersions();
  if (rollout) showRollout(rollout);
});
