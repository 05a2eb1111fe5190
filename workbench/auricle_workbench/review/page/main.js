// The work in the background, and what was left out. Importing a part of the page starts it.

import "./steps.js";
import "./start.js";
import "./sidebar.js";
import "./save.js";
import { $, counted, element, handler } from "../viewer/page.js";
import { post } from "./api.js";
import { follow, on, refresh, state, update } from "./state.js";

const MOST_PROBLEMS = 100;

function failure(message, retry) {
  const button = element("button", { onclick: handler(retry) }, "Try again");
  return element("div", { className: "job failed", role: "alert" }, element("p", {}, message), button);
}

function jobLine({ title, share, left_s, error }) {
  if (error) return failure(`${title} failed. ${error}`, async () => update(await post("retry")));
  const bar = element("progress", { ariaLabel: title, ...(share === null ? {} : { value: share }) });
  const done = share === null ? "" : `${Math.floor(100 * share)}%`;
  return element("div", { className: "job" }, element("p", {}, title), bar, left_s ? `${length(left_s)} left` : done);
}

function length(seconds) {
  if (seconds < 120) return counted(Math.round(seconds), "second");
  return seconds < 7200 ? counted(Math.round(seconds / 60), "minute") : counted(Math.round(seconds / 3600), "hour");
}

function drawFooter({ table, rows, recordings, duration_s, indexed, problems }) {
  $("kept").textContent = rows ? `${counted(rows, "decision")} saved in ${table.split("/").at(-1)}` : "";
  $("about").textContent = `${counted(recordings, "recording")}${indexed ? `, ${length(duration_s)}` : ""}. Decisions go to ${table}`;
  const lines = Object.entries(problems).map(([name, reason]) => `${name}: ${reason}`);
  $("problems").hidden = !lines.length;
  $("problems").querySelector("summary").textContent = `${counted(lines.length, "file")} left out or not read whole`;
  $("problems").querySelector("ul").replaceChildren(...lines.slice(0, MOST_PROBLEMS).map((line) => element("li", {}, line)));
}

on("change", () => {
  const { server, trouble } = state;
  $("jobs").replaceChildren(...(trouble ? [failure(trouble, refresh)] : server.jobs.map(jobLine)));
  if (!server) return;
  drawFooter(server);
  $("known").replaceChildren(...server.labels.map(({ name }) => new Option(name)));
});

follow();
