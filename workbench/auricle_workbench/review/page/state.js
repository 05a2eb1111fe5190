// What the server last said, and where this tab is. The parts of the page redraw on its events.

import { get } from "./api.js";

const POLL_MS = 1000;

export const state = { server: null, trouble: null, step: null, label: null, order: "useful" };
/** Where this tab was before it was loaded again. */
export const tabsPlace = JSON.parse(sessionStorage.getItem("review") ?? "{}");

export const on = (event, listener) => addEventListener(`review-${event}`, listener);
const emit = (event) => dispatchEvent(new Event(`review-${event}`));

export const labelState = (name = state.label) => state.server.labels.find((label) => label.name === name);

/** Changes the step, the label or the order of the hits. */
export function go(place) {
  Object.assign(state, place);
  const { step, label, order } = state;
  sessionStorage.setItem("review", JSON.stringify({ step, label, order }));
  emit("move");
  emit("change");
}

let updates = 0;

export function update(server, trouble = null) {
  updates += 1;
  if (JSON.stringify([server, trouble]) === JSON.stringify([state.server, state.trouble])) return;
  Object.assign(state, { server, trouble });
  emit("change");
}

export async function refresh() {
  const before = updates;
  const [server, trouble] = await get("state").then((reply) => [reply], (error) => [state.server, error.message]);
  if (updates === before) update(server, trouble); // or else a decision has brought a newer one
}

/** Follows the indexing, other tabs and edits to the table. */
export async function follow() {
  if (!document.hidden) await refresh();
  setTimeout(follow, POLL_MS);
}
