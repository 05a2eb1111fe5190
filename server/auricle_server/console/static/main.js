// Starts the page, and takes a chosen or a dropped file.

import { $, handler, notify } from "../viewer/page.js";
import { openFile } from "./analysis.js";
import { call } from "./api.js";
import "./microphone.js";
import { refresh } from "./tasks.js";
import "./versions.js";

$("choose").onclick = () => $("audio").click();
$("audio").onchange = handler(({ target }) => {
  const [file] = target.files;
  target.value = ""; // so that the same file can be chosen again
  openFile(file);
});
ondragover = (event) => {
  event.preventDefault();
  document.body.className = "dropping";
};
ondragleave = () => (document.body.className = "");
ondrop = handler((event) => {
  event.preventDefault();
  document.body.className = "";
  const { files } = event.dataTransfer;
  if (files.length !== 1) throw new Error("Drop one file. `auricle classify` takes whole folders.");
  if (!files[0].name.endsWith(".safetensors")) return openFile(files[0]);
  $("task-file").files = files;
  notify("That is a task file. Press Publish to send it.");
});

await refresh();
const ready = await call("GET", "readyz").catch(() => null); // the list of tasks says what is wrong
if (ready) $("device").textContent = `${ready.device} · ${ready.precision}`;
