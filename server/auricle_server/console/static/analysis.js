// Sends the chosen audio to the chosen task, with progress, Cancel and Try again.

import { $, latest } from "../viewer/page.js";
import { Viewer } from "../viewer/viewer.js";
import { Recording } from "./connection.js";
import { clearResults, dimResults, showResults } from "./results.js";
import { current } from "./tasks.js";

const viewer = new Viewer($("picture"));
const asking = latest();
const answers = new Map(); // of this recording and this version of a task, by job

let recording = null;
let sending = null; // [stage, share] while the file is on its way; it outlasts one analysis
let listening = null; // likewise, while the task works
let outcome = null; // { message, failed } of an analysis that did not finish

export function openFile(file) {
  recording?.release();
  const opened = (recording = new Recording(file, (stage, share) => {
    if (opened !== recording) return;
    sending = stage && [stage, share];
    showWork();
  }));
  sending = null;
  viewer.open(null);
  answers.clear();
  clearResults();
  $("audio-name").textContent = file.name;
  $("picture").hidden = true;
  analyse();
}

async function analyse() {
  const signal = asking();
  listening = outcome = null;
  viewer.setBoxes([]);
  if (current) dimResults();
  else clearResults();
  if (!recording) return;
  try {
    const source = await recording.source();
    signal.throwIfAborted();
    if ($("picture").hidden) viewer.open(source);
    $("picture").hidden = false;
    if (current) await listen(current, signal);
  } catch (error) {
    if (signal.aborted) return;
    halt({ message: error.message, failed: true });
  }
  listening = null;
  showWork();
}

async function listen({ task, version }, signal) {
  const onprogress = (share) => {
    listening = ["Listening", share];
    showWork();
  };
  async function answer(job, options) {
    const name = JSON.stringify(job);
    if (!answers.has(name)) answers.set(name, await recording.ask({ ...job, task, version }, { signal, ...options }));
    return answers.get(name);
  }
  onprogress(0);
  const [clip, detection] = await Promise.all([
    // A recording can be too long to classify whole, and still have its events found.
    answer({ job: "classify" }).catch((error) => (error.code === "too_large" ? { predictions: [], warnings: [error.message] } : Promise.reject(error))),
    answer({ job: "detect", keep_uncertain: $("uncertain").checked }, { onprogress }),
  ]);
  signal.throwIfAborted();
  showResults(recording.file.name, clip, detection, viewer);
}

function halt(why) {
  asking(); // ends any job that is still running
  if (sending) recording.release();
  if (listening || $("picture").hidden) clearResults();
  $("uncertain").checked = false; // it is now out of reach, and may be what failed
  [sending, listening, outcome] = [null, null, why];
  showWork();
}

function showWork() {
  const [stage, share] = sending ?? listening ?? [];
  Object.assign($("work"), { hidden: !stage && !outcome, className: `bar ${stage ? "running" : outcome?.failed ? "failed" : ""}` });
  $("stage").textContent = stage ? `${stage}… ${Math.floor(100 * share)}%` : (outcome?.message ?? "");
  $("progress").value = share ?? 0;
}

$("cancel").onclick = (event) => event.detail > 1 || halt({ message: "Cancelled." });
$("again").onclick = (event) => event.detail > 1 || analyse();
$("uncertain").onchange = analyse;
addEventListener("task", () => {
  answers.clear();
  analyse();
});
