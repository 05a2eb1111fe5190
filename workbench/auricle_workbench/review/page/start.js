// The first step: an example from a box or a clip, or a label that an existing task detects.

import { $, counted, element, handler } from "../viewer/page.js";
import { Viewer } from "../viewer/viewer.js";
import { get, post, sourceOf, upload } from "./api.js";
import { box } from "./moments.js";
import { go, on, state, update } from "./state.js";

const WHOLE_CLIP_S = 10; // a longer clip needs a box
const FIRST_VIEW_S = 20;

const viewer = new Viewer($("example-picture"), { onbox: mark });
let clip = null;
let opened = null; // { file, source }
let band_hz = null;

const way = () => $("ways").querySelector(":checked").value;
const marked = () => ({ start_s: $("from").valueAsNumber, end_s: $("to").valueAsNumber, band_hz });

function mark({ start_s, end_s, low_hz, high_hz }) {
  [$("from").value, $("to").value] = [start_s.toFixed(2), end_s.toFixed(2)];
  band_hz = high_hz > low_hz ? [low_hz, high_hz] : null;
  drawBox();
  $("name").focus({ preventScroll: true });
  $("example").scrollIntoView({ block: "nearest" });
}

function drawBox() {
  const stretch = marked();
  viewer.setBoxes(opened && stretch.end_s > stretch.start_s ? [box(stretch, opened.source, { label: "example" })] : []);
}

async function open() {
  const wanted = () => ({ box: $("recording").value, clip: clip?.file })[way()];
  const file = wanted();
  for (const part of document.querySelectorAll("[data-ways]")) part.hidden = !part.dataset.ways.includes(way());
  $("marking").hidden = !file;
  [opened, band_hz, $("from").value, $("to").value] = [null, null, "", ""];
  viewer.open(null);
  if (!file) return;
  $("example-hint").textContent = "Opening the recording…";
  const source = await sourceOf(file).finally(() => ($("example-hint").textContent = ""));
  if (file !== wanted()) return;
  opened = { file, source };
  viewer.open(source, 0, Math.min(source.duration_s, FIRST_VIEW_S));
  const isWhole = way() === "clip" && source.duration_s <= WHOLE_CLIP_S;
  $("example-hint").textContent = isWhole
    ? "The whole clip is the example. To use a part of it, drag a box around that."
    : "Drag a box around one clear example of the sound.";
  if (isWhole) mark({ start_s: 0, end_s: source.duration_s });
  drawBox();
}

function useClip(file) {
  clip = file;
  $("clip-name").textContent = file.name;
  $("name").value ||= file.name.split("/").at(-1).replace(/\.\w+$/, "");
}

function detectedButton([label, hits]) {
  const button = element("button", {}, label, " ", element("span", { className: "chip" }, hits.toLocaleString("en")));
  button.onclick = () => go({ step: "teach", label, order: "detected" });
  return button;
}

const whenChosen = (action) => handler(({ target }) => {
  const [file] = target.files;
  target.value = ""; // so that the same file can be chosen again
  return file && action(file);
});

$("ways").onchange = $("recording").onchange = handler(open);
$("from").oninput = $("to").oninput = drawBox;
$("choose-clip").onclick = () => $("clip").click();
$("choose-task").onclick = () => $("task-file").click();
$("task-file").onchange = whenChosen(async (file) => update(await upload("detect", file)));
$("clip").onchange = whenChosen(async (file) => {
  useClip(await upload("example", file));
  await open();
});
$("example").onsubmit = handler(async (event) => {
  event.preventDefault();
  if (!opened) return;
  const label = $("name").value;
  const reply = await post("decide", { file: opened.file, ...marked(), asked: label, label });
  update(reply.state);
  $("name").value = "";
  go({ step: "teach", label: reply.decision.label, order: "useful" });
});

on("move", handler(async () => {
  if (state.step !== "start") return viewer.stop();
  if (!$("recording").length) {
    const { example, task } = state.server;
    if (example) useClip(example);
    $("ways").querySelector(`[value=${example ? "clip" : task ? "task" : "box"}]`).checked = true;
    $("recording").replaceChildren(...(await get("recordings")).map(({ file, name }) => new Option(name, file)));
  }
  await open();
}));

let drawnDetections = null;

on("change", () => {
  if (state.step !== "start") return;
  const { task, detected, jobs } = state.server;
  const found = Object.entries(detected).filter(([, hits]) => hits);
  const total = found.reduce((sum, [, hits]) => sum + hits, 0);
  const tally = `${task} has ${counted(total, "detection")}${jobs.length ? " so far" : ""}.`;
  $("task-note").textContent = task ? `${tally}${total ? " Choose a label to review." : ""}` : "";
  if (JSON.stringify(found) === drawnDetections) return;
  drawnDetections = JSON.stringify(found);
  $("detected").replaceChildren(...found.map(detectedButton));
});
