// A recording's scores and events.

import { $, chip, clock, counted, element, percent, row } from "../viewer/page.js";

const ROWS = 200; // more are added on request
const CONTEXT = 1.5; // what is shown on each side of an event, in its own lengths
const LEAST_CONTEXT_S = 0.5;

export function clearResults() {
  $("results").hidden = true;
  for (const id of ["scores", "events"]) $(id).replaceChildren();
}

/** They keep their place until the new ones come, so that nothing moves under the pointer. */
export function dimResults(isStale = true) {
  $("results").classList.toggle("stale", isStale);
  $("downloads").inert = $("event-table").inert = isStale;
}

export function showResults(name, clip, detection, viewer) {
  showScores(clip);
  showEvents(detection.events, viewer);
  const own = detection.warnings.filter((warning) => !clip.warnings.includes(warning));
  $("event-warnings").textContent = own.join("\n").replace("set keep_uncertain", "turn on the switch below");
  for (const button of $("downloads").children) {
    const { format, suffix } = button.dataset;
    button.onclick = () => download(`${name.replace(/\.[^.]*$/, "")}.${suffix}`, detection.tables[format]);
  }
  dimResults(false);
  $("results").hidden = false;
}

function showScores({ status = "", predictions, warnings }) {
  Object.assign($("status"), { textContent: status, className: `chip ${status}` });
  $("warnings").textContent = warnings.join("\n");
  const cells = predictions.flatMap(({ label, score }) => {
    const meter = element("span", { className: "meter" });
    meter.style.setProperty("--score", `${100 * score}%`);
    return [element("span", {}, label), meter, element("span", {}, percent(score))];
  });
  $("scores").replaceChildren(...cells);
}

function showEvents(events, viewer) {
  function visit({ start_s, end_s }) {
    const context_s = Math.max(CONTEXT * (end_s - start_s), LEAST_CONTEXT_S);
    viewer.show(start_s - context_s, end_s + context_s);
    viewer.play(start_s, end_s);
    $("picture").scrollIntoView({ block: "nearest" });
  }

  function eventRow(event) {
    const label = element("button", { className: `label ${event.status}`, title: "Zoom in and play", onclick: () => visit(event) }, event.label);
    const score = element("span", {}, `${percent(event.score)} `, event.status === "ok" ? "" : chip(event.status, event.status));
    return row(label, clock(event.start_s), clock(event.end_s), score);
  }

  function more() {
    const shown = $("events").children.length;
    $("events").append(...events.slice(shown, shown + ROWS).map(eventRow));
    $("more-events").hidden = shown + ROWS >= events.length;
  }

  $("events").replaceChildren();
  $("more-events").onclick = more;
  more();
  viewer.setBoxes(events.map((event) => ({ ...event, kind: event.status === "ok" ? "" : "doubt" })));
  $("event-count").textContent = counted(events.length, "event");
  $("event-table").hidden = !events.length;
  $("event-note").textContent = events.length ? "" : "The task found none of its labels here.";
}

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
