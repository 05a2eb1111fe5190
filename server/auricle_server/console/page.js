// Labels and names are users' text. Everything on the page is built here, and never from HTML.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const chip = (text, kind = "") => element("span", { className: `chip ${kind}` }, text);
export const row = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
export const percent = (share) => (share == null ? "unmeasured" : `${(100 * share).toFixed(1)}%`);

export function notify(message, isError = false) {
  Object.assign($("notice"), { textContent: message, hidden: !message, className: isError ? "error" : "" });
}

export function report(error) {
  if (error.name !== "AbortError") notify(error.message, true);
}

/** For what the user does: clears the last notice, and shows what goes wrong. */
export const handler = (action) => async (event) => {
  notify("");
  try {
    await action(event);
  } catch (error) {
    report(error);
  }
};

/** Each call gives a new signal and aborts the last, so that a late reply cannot overwrite a newer. */
export function latest() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
