// Boxes on the picture. Only those in view are in the page, so there may be any number.

import { element } from "./page.js";

const LABEL_PADDING_PX = 14;
const LABEL_ROWS = 3;
const CROWD_PX = 40; // more than one box in this width, on average

const ruler = Object.assign(new OffscreenCanvas(1, 1).getContext("2d"), { font: "600 12px system-ui, sans-serif" }); // as `.tag`

/** Puts a node over `{ start_s, end_s, low_hz, high_hz }`. The picture clips what is outside. */
export function cover(node, box, source, view) {
  const across = (at_s) => Math.min(Math.max((at_s - view.start_s) / (view.end_s - view.start_s), -0.01), 1.01);
  const [left, right] = [across(box.start_s), across(box.end_s)];
  const low = source.height(box.low_hz ?? 0);
  const high = Math.min(source.height(box.high_hz ?? Infinity), 1);
  const shares = { left, width: right - left, bottom: low, height: high - low };
  for (const [name, share] of Object.entries(shares)) node.style[name] = `${100 * share}%`;
  return Math.max(left, 0);
}

/** `boxes` are in order of their start. `pick(box)` is for a click on a label. */
export function boxNodes(boxes, source, view, width, pick) {
  const nodes = [];
  const taken = Array(LABEL_ROWS).fill(-1); // where each row's last label ends, in pixels
  const pixels = width / (view.end_s - view.start_s);
  const inView = boxes.filter((box) => box.end_s >= view.start_s && box.start_s <= view.end_s);
  const crowded = inView.length * CROWD_PX > width;
  let drawn_s = -Infinity;
  for (const box of inView) {
    const tiny = (box.end_s - box.start_s) * pixels < 2;
    if (tiny && (box.start_s - drawn_s) * pixels < 2) continue; // it would lie on the last
    drawn_s = box.start_s;
    const node = element("div", { className: `box ${box.kind ?? ""} ${tiny ? "tiny" : ""}` });
    const x = width * cover(node, box, source, view);
    nodes.push(node);
    if (!box.label) continue;

    // In a crowd, labels stack up only over boxes that are wide enough to tell apart.
    const rows = !crowded || (box.end_s - box.start_s) * pixels > CROWD_PX ? taken : taken.slice(0, 1);
    const size = Math.min(ruler.measureText(box.label).width + LABEL_PADDING_PX, width);
    const left = Math.min(x, width - size);
    const row = rows.findIndex((end) => end <= left);
    if (row < 0) continue;
    taken[row] = left + size;
    const label = element("button", { className: `tag ${box.kind ?? ""}`, tabIndex: -1 }, box.label);
    label.onclick = (event) => {
      event.stopPropagation();
      pick(box);
    };
    Object.assign(label.style, { left: `${left}px`, maxWidth: `${size}px` });
    label.style.setProperty("--row", row);
    nodes.push(label);
  }
  return nodes;
}
