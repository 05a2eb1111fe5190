// Which step is on the page, and which can be reached.

import { $ } from "../viewer/page.js";
import { go, labelState, on, state, tabsPlace } from "./state.js";

const isDetected = (label) => Object.hasOwn(state.server.detected, label);
const isOpen = (step, label) => step === "start" || Boolean(labelState(label)) || (step === "teach" && isDetected(label));

/** Where this tab was before a reload, or else where the table left off. */
function firstPlace() {
  if (tabsPlace.step && isOpen(tabsPlace.step, tabsPlace.label)) return tabsPlace;
  const { recent, labels, example, task } = state.server;
  const label = (labelState(recent[0]?.asked) ?? labels[0])?.name ?? null;
  if (label === null || example || task) return { step: "start", label };
  return { step: recent[0]?.stratum ? "check" : "teach", label };
}

for (const button of $("steps").children) button.onclick = () => go({ step: button.value });

on("move", () => {
  if (!labelState()) state.order = "detected";
  else if (!isDetected(state.label) && state.order === "detected") state.order = "useful";
  for (const part of document.querySelectorAll("[data-steps]")) part.hidden = !part.dataset.steps.includes(state.step);
  for (const name of document.querySelectorAll(".sought")) name.textContent = state.label;
  scrollTo(0, 0);
});

on("change", () => {
  if (!state.server) return;
  if (!state.step) return go(firstPlace());
  if (!isOpen(state.step, state.label)) return go({ step: "start", label: state.server.labels[0]?.name ?? null });
  for (const button of $("steps").children) {
    button.disabled = !isOpen(button.value, state.label);
    button.ariaCurrent = button.value === state.step ? "step" : null;
  }
});
