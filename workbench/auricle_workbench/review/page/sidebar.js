// Beside the hit: what to do next, the example to compare it with, the labels and the last decisions.

import { $, chip, counted, element, handler, report } from "../viewer/page.js";
import { Viewer } from "../viewer/viewer.js";
import { undo } from "./hits.js";
import { place, showIn } from "./moments.js";
import { go, labelState, on, state } from "./state.js";

const ENOUGH = { teach: 40, check: 40 }; // answers after which a step has usually done its work

const reference = new Viewer($("reference-picture"), { compact: true });
let referencePlace = null;

function drawAdvice() {
  const { yes = 0, no = 0, checked = 0 } = labelState() ?? {};
  const isTeaching = state.step === "teach";
  const [done, enough] = [isTeaching ? yes + no : checked, ENOUGH[state.step]];
  const teaching = done < enough
    ? `Answer for what is in the box. The task learns each time, and about ${enough} answers make a good start.`
    : "That is a good start. Check how well it does, and come back to teach it more.";
  const checking = "These hits are a fair sample of the recordings. They measure the task, and never teach it.";
  const tally = element("strong", {}, isTeaching ? `${yes} yes, ${no} no ` : `${counted(checked, "answer")} of about ${enough} `);
  $("advice-text").replaceChildren(tally, isTeaching ? teaching : checking);
  Object.assign($("advice-progress"), { value: done, max: enough });
  Object.assign($("onward"), {
    textContent: isTeaching ? "Next: check it" : "Next: save it",
    className: done >= enough ? "primary" : "",
    disabled: !yes,
    onclick: () => go({ step: isTeaching ? "check" : "save" }),
  });
}

function drawReference() {
  const example = labelState()?.example;
  $("reference").hidden = !example?.playable;
  if (!example?.playable || place(example) === referencePlace) return;
  referencePlace = place(example);
  showIn(reference, example, 0.3, () => place(example) === referencePlace).catch(report);
}

function labelRow({ name, yes }) {
  const button = element("button", { className: "link", title: "Look for this label", ariaCurrent: name === state.label }, name);
  button.onclick = () => go({ label: name, order: "useful" });
  return element("li", {}, button, element("span", { className: "quiet" }, `${yes}`));
}

function decisionRow(decision) {
  const button = element("button", { className: "link", ariaLabel: `Undo ${place(decision)}` }, "Undo");
  button.onclick = handler((event) => event.detail > 1 || undo(decision));
  const where = element("span", { className: "place", title: place(decision) }, place(decision));
  return element("li", {}, where, decision.label ? chip(decision.label, "ok") : chip("no", "bad"), button);
}

$("add-label").onclick = () => go({ step: "start" });

on("change", () => {
  if ($("reviewing").hidden) return;
  drawAdvice();
  drawReference();
  $("labels").replaceChildren(...state.server.labels.map(labelRow));
  $("recent").replaceChildren(...state.server.recent.map(decisionRow));
  for (const list of [$("labels"), $("recent")]) list.parentNode.hidden = !list.children.length;
});
