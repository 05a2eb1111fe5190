// The Record button.

import { $, handler } from "../viewer/page.js";
import { openFile } from "./analysis.js";

// These are made for calls, and would remove the very sounds that a task listens for.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const REFUSALS = {
  NotAllowedError: "The browser may not use the microphone. Allow it in the site's settings.",
  NotFoundError: "The browser finds no microphone.",
};

const button = $("record");
let recorder = null;

async function start() {
  if (!navigator.mediaDevices) throw new Error("A browser records only on localhost or over HTTPS.");
  button.disabled = true; // so that one stream is open at most
  const stream = await navigator.mediaDevices
    .getUserMedia({ audio: UNPROCESSED })
    .catch((error) => Promise.reject(new Error(REFUSALS[error.name] ?? error.message)))
    .finally(() => (button.disabled = false));
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = ({ data }) => {
    for (const track of stream.getTracks()) track.stop();
    recorder = null;
    Object.assign(button, { textContent: "Record", className: "" });
    openFile(new File([data], "recording", { type: data.type }));
  };
  recorder.start();
  Object.assign(button, { textContent: "Stop", className: "danger" });
}

const toggle = handler(() => (recorder ? recorder.stop() : start()));
button.onclick = (event) => event.detail > 1 || toggle();
