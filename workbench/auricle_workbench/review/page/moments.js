// A moment is a stretch of a recording: a hit, or a decision on one.

import { clock } from "../viewer/page.js";
import { sourceOf } from "./api.js";

export const overlap = (a, b) => a.file === b.file && a.start_s < (b.end_s ?? Infinity) && b.start_s < (a.end_s ?? Infinity);
export const stretch = ({ file, start_s, end_s }) => ({ file, start_s, end_s });
export const place = (moment) => `${clock(moment.start_s)} in ${moment.name}`;

export function box({ start_s, end_s, band_hz }, source, more = {}) {
  return { start_s, end_s: end_s ?? source.duration_s, low_hz: band_hz?.[0], high_hz: band_hz?.[1], ...more };
}

export const decidedBox = (decision, source) =>
  box(decision, source, decision.label ? { label: decision.label, kind: "good" } : { label: "no", kind: "bad" });

/** Shows the moment with `context` times its length on each side, unless the viewer has moved on. */
export async function showIn(viewer, moment, context, isWanted = () => true) {
  const source = await sourceOf(moment.file);
  if (!isWanted()) return null;
  const { start_s, end_s } = box(moment, source);
  const margin_s = context * Math.min(Math.max(end_s - start_s, 1), 2);
  viewer.open(source, Math.max(start_s - margin_s, 0), Math.min(end_s + margin_s, source.duration_s));
  viewer.setBoxes([box(moment, source)]);
  return source;
}
