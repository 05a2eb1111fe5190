// Paths are relative, so each request carries the token that is in the page's own address.

import { fileSource } from "../viewer/sources.js";

const KEPT_SOURCES = 24;
const sources = new Map();

async function send(path, query = {}, options = {}) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options).catch((error) => {
    if (error.name === "AbortError") throw error;
    const message = "The review does not answer. Is `auricle review` still running? Your earlier decisions are saved.";
    throw Object.assign(new Error(message), { passing: true });
  });
  if (response.ok) return response;
  const isJson = response.headers.get("Content-Type") === "application/json";
  const { code, message } = isJson ? (await response.json()).error : { message: await response.text() };
  throw Object.assign(new Error(message), { code });
}

export const get = async (path, query) => (await send(`api/${path}`, query)).json();

export async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await send(`api/${path}`, {}, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

export const upload = async (path, file) => (await send(`api/${path}`, { name: file.name }, { method: "POST", body: file })).json();

/** A recording for a viewer. The latest ones are kept, with their tiles. */
export async function sourceOf(file) {
  const source = sources.get(file) ?? fileSource(file, send);
  sources.delete(file);
  sources.set(file, source);
  if (sources.size > KEPT_SOURCES) sources.delete(sources.keys().next().value);
  source.catch(() => sources.delete(file));
  return source;
}

/** Runs `work` now, or once more when the run in progress ends, however often it is asked for. */
export function oneAtATime(work) {
  let isRunning = false;
  let isOwed = false;
  return async () => {
    isOwed = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isOwed) {
        isOwed = false;
        await work();
      }
    } finally {
      isRunning = false;
    }
  };
}
