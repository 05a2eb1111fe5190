// Precision and recall from the fair sample, and the choice of a threshold.

import { $, report } from "../viewer/page.js";
import { get, oneAtATime, post } from "./api.js";
import { labelState, on, state, update } from "./state.js";

const FIGURES = ["precision", "recall"];

let estimate = null;
let measured = null; // the label and decisions that it is for
const unsaved = new Map(); // thresholds on their way to the server, by label

/** Undefined unless the user chose one. */
export const chosenThreshold = (label) => unsaved.get(label) ?? new Map(Object.entries(state.server.thresholds)).get(label);

export const whole = (share) => `${Math.round(100 * share)}%`;
export const range = (interval) => `${Math.round(100 * interval.low)} to ${whole(interval.high)}`;

/** The point at the threshold that the user chose, or else at the suggested one. */
export function chosenPoint({ points, suggested }, label) {
  const distance = (point) => Math.abs(point.threshold - (chosenThreshold(label) ?? suggested));
  return points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
}

function shape(tag, className, points) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  node.setAttribute("class", className);
  node.setAttribute("points", points.map(([x, y]) => `${100 * x},${100 * (1 - y)}`).join(" "));
  return node;
}

function drawChart(points, chosen) {
  const across = (point) => points.indexOf(point) / (points.length - 1);
  const shapes = FIGURES.flatMap((figure) => {
    const line = (part) => points.filter((point) => point[figure]).map((point) => [across(point), point[figure][part]]);
    return [shape("polygon", figure, [...line("high"), ...line("low").reverse()]), shape("polyline", figure, line("value"))];
  });
  const grid = [0, 0.5, 1].map((y) => shape("polyline", "grid", [[0, y], [1, y]]));
  $("chart").replaceChildren(...grid, ...shapes, shape("polyline", "chosen", [[across(chosen), 0], [across(chosen), 1]]));
}

function draw() {
  $("figures").hidden = !estimate;
  $("no-figures").textContent = estimate ? "" : "Precision and recall appear after about ten answers, and get surer with each one.";
  if (!estimate) return;
  const point = chosenPoint(estimate, state.label);
  Object.assign($("threshold"), { max: estimate.points.length - 1, value: estimate.points.indexOf(point) });
  $("threshold").ariaValueText = $("threshold-value").textContent = point.threshold.toFixed(2);
  for (const figure of FIGURES) {
    $(figure).textContent = point[figure] ? whole(point[figure].value) : "–";
    $(`${figure}-range`).textContent = point[figure] ? `likely ${range(point[figure])}` : "too few answers";
  }
  drawChart(estimate.points, point);
}

const measure = oneAtATime(async () => {
  const { label } = state;
  $("measuring").hidden = false;
  try {
    const reply = await get("estimate", { label });
    if (label === state.label) estimate = reply;
    draw();
  } catch (error) {
    report(error, measure);
  } finally {
    $("measuring").hidden = true;
  }
});

const keep = oneAtATime(async () => {
  try {
    for (const [label, threshold] of unsaved) {
      update(await post("threshold", { label, threshold }));
      if (unsaved.get(label) === threshold) unsaved.delete(label);
    }
  } catch (error) {
    report(error, keep);
  }
});

$("threshold").oninput = () => {
  unsaved.set(state.label, estimate.points[$("threshold").value].threshold);
  draw();
  keep();
};

on("move", () => {
  estimate = measured = null;
  draw();
});

on("change", () => {
  if (state.step !== "check" || !state.server.indexed) return;
  const wanted = JSON.stringify([labelState(), state.server.rows]);
  if (wanted === measured) return draw();
  measured = wanted;
  measure();
});
