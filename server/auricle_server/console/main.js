// Where audio comes from: a chosen file, a dropped one or the microphone.

import { call } from "./api.js";
import { $, handler, notify, report } from "./page.js";
import { analyse } from "./results.js";
import { listTasks } from "./tasks.js";

let recorder = null;

async function record() {
  if (recorder) return recorder.stop();
  if (!navigator.mediaDevices) throw new Error("A browser records only on localhost or over HTTPS.");
  // These are made for calls, and would remove the very sounds that a task listens for.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = handler(({ data }) => {
    for (const track of stream.getTracks()) track.stop();
    recorder = null;
    Object.assign($("record"), { textContent: "Record", className: "" });
    return analyse(new File([data], "recording", { type: data.type }));
  });
  recorder.start();
  Object.assign($("record"), { textContent: "Stop", className: "recording" });
}

$("record").onclick = handler(record);
$("choose").onclick = () => $("audio").click();
$("audio").onchange = handler(({ target }) => {
  const [file] = target.files;
  target.value = ""; // so that the same file can be chosen again
  return analyse(file);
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
  if (!files[0].name.endsWith(".safetensors")) return analyse(files[0]);
  $("task-file").files = files;
  notify("That is a task file. Press Publish to send it.");
});
addEventListener("task", () => analyse().catch(report));

await handler(async () => {
  await listTasks();
  const { device, precision } = await call("GET", "readyz");
  $("device").textContent = `${device} · ${precision}`;
})();
