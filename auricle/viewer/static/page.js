// Labels and names are users' text. Everything on a page is built here, and never from HTML.

const NOTICE_MS = 6000;

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const chip = (text, kind = "") => element("span", { className: `chip ${kind}` }, text);
export const row = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => (share == null ? "unmeasured" : `${(100 * share).toFixed(1)}%`);

/** 62.34 -> "1:02.3", and 3723.4 -> "1:02:03.4". */
export function clock(seconds, digits = 1) {
  const rounded = Number(seconds.toFixed(digits));
  const hours = Math.floor(rounded / 3600);
  const minutes = Math.floor(rounded / 60) % 60;
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

// It floats over the page, so that it moves nothing from under the pointer.
const notice = element("div", { id: "notice", role: "status", hidden: true });
document.body.append(notice);
let fading;

/** An error stays until the next action. With `retry`, it has a button that calls that. */
export function notify(message, isError = false, retry = null) {
  clearTimeout(fading);
  notice.replaceChildren(element("span", {}, message));
  if (retry) notice.append(element("button", { onclick: handler(retry) }, "Try again"));
  if (isError) notice.append(element("button", { className: "close", ariaLabel: "Dismiss", onclick: () => notify("") }));
  else fading = setTimeout(() => (notice.hidden = true), NOTICE_MS + 50 * message.length);
  Object.assign(notice, { hidden: !message, className: isError ? "error" : "" });
}

export function report(error, retry = null) {
  if (error.name !== "AbortError") notify(error.message, true, retry);
}

/** For what the user does: clears the last notice, and shows what goes wrong. */
export const handler = (action) => async (event) => {
  notify("");
  try {
    await action(event);
  } catch (error) {
    report(error, error.passing ? () => action(event) : null); // as when the server is busy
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

/** Asks in a modal dialog. Cancel has the focus, and Escape is no. */
export function confirmed(title, text, verb) {
  const dialog = element("dialog", { ariaLabel: title }, element("h2", {}, title), element("p", {}, text));
  // The second click of the double click that opened it is no answer.
  const answer = (value) => (event) => event.detail > 1 || dialog.close(value);
  const no = element("button", { onclick: answer(""), autofocus: true }, "Cancel");
  const yes = element("button", { onclick: answer("yes"), className: "primary" }, verb);
  dialog.append(element("div", { className: "bar" }, no, yes));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
