// Calls to the server. Paths are relative, so the console works under a proxy's prefix.

import { $ } from "../viewer/page.js";

const PASSING = ["unreachable", "busy", "unavailable", "store_error", "too_slow", "internal"];

export const UNREACHABLE = { code: "unreachable", message: "The server does not answer. Check that it is running, and the network." };

/** It is never stored. */
export const key = () => $("token").value.trim();

/** One of the API's errors. It is `passing` if the same request may work later. */
export function failure({ code, message }) {
  if (code === "unauthorized") message = key() ? "The token or key is not valid here." : "Enter a token or key, at the top right.";
  return Object.assign(new Error(message), { code, passing: PASSING.includes(code) });
}

export async function call(method, path, query = {}, { headers = {}, ...options } = {}) {
  if (/[^ -~]/.test(key())) throw failure({ code: "unauthorized" }); // no header can hold it
  if (key()) headers = { ...headers, Authorization: `Bearer ${key()}` };
  let response, reply;
  try {
    response = await fetch(`${path}?${new URLSearchParams(query)}`, { method, headers, ...options });
    reply = response.headers.get("Content-Type") === "application/json" && (await response.json());
  } catch (error) {
    throw error.name === "AbortError" ? error : failure(UNREACHABLE);
  }
  if (response.ok && reply) return reply;
  throw failure(reply.error ?? { code: "unavailable", message: `A proxy in front of the server answered ${response.status}.` });
}
