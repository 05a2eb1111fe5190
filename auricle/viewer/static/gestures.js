// Mouse, wheel and fingers on the picture. Places are shares of it: x from the left, y from the foot.

const DRAG_PX = 4;
const WHEEL_PX = 300; // this much doubles the span in view
const PINCH_PX = 70; // a touchpad's pinch comes as a wheel with Ctrl, in small steps
const LINE_PX = 30;

const share = (value) => Math.min(Math.max(value, 0), 1);

/**
 * `to` has `zoom(factor, x)`, which gives whether it could, `pan(by)`, `click(x)`, `draws(event)`
 * and `sketch(from, to, done)`. A sketch that is given up is `sketch(null)`.
 */
export function listen(picture, to) {
  const pointers = new Map(); // by ID, where each was last
  let first = null; // the event that began the gesture
  let mode = null; // "click" until it moves; then "pan" or "draw"

  function place({ clientX, clientY }) {
    const { left, bottom, width, height } = picture.getBoundingClientRect();
    return { x: share((clientX - left) / width), y: share((bottom - clientY) / height) };
  }

  function wheel(event) {
    const unit = event.deltaMode ? LINE_PX : 1;
    const [across, down] = [unit * event.deltaX, unit * event.deltaY];
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) {
      to.pan((across || down) / picture.clientWidth);
    } else if (!to.zoom(2 ** (down / (event.ctrlKey ? PINCH_PX : WHEEL_PX)), place(event).x) && !event.ctrlKey) {
      return; // at the zoom's end, the page scrolls
    }
    event.preventDefault();
  }

  function pinch(before, now, other) {
    const distance = ({ clientX, clientY }) => Math.max(Math.hypot(clientX - other.clientX, clientY - other.clientY), 1);
    to.zoom(distance(before) / distance(now), (place(before).x + place(other).x) / 2);
    to.pan((before.clientX - now.clientX) / 2 / picture.clientWidth);
  }

  function end(event) {
    if (!pointers.delete(event.pointerId) || pointers.size) return;
    if (event.type === "pointercancel") to.sketch(null);
    else if (mode === "click") to.click(place(event).x);
    else if (mode === "draw") to.sketch(place(first), place(event), true);
  }

  picture.addEventListener("wheel", wheel, { passive: false });
  picture.onpointerup = picture.onpointercancel = end;

  picture.onpointerdown = (event) => {
    if (event.button !== 0 || event.target.closest("button")) return;
    picture.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    [first, mode] = [event, pointers.size === 1 ? "click" : "pan"];
    to.sketch(null);
  };

  picture.onpointermove = (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    if (mode === "click") {
      if (Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) < DRAG_PX) return;
      mode = to.draws(event) ? "draw" : "pan";
    }
    pointers.set(event.pointerId, event);
    const other = [...pointers.values()].find((each) => each !== event);
    if (other) pinch(before, event, other);
    else if (mode === "draw") to.sketch(place(first), place(event), false);
    else to.pan((before.clientX - event.clientX) / picture.clientWidth);
  };
}

/** The scroll bar. `centre(x)` moves the view's middle there. */
export function listenToBar(bar, thumb, centre) {
  let grip = 0; // pixels from the thumb's middle
  const move = ({ clientX }) => centre((clientX - grip - bar.getBoundingClientRect().left) / bar.clientWidth);
  bar.onpointerdown = (event) => {
    const { left, width } = thumb.getBoundingClientRect();
    grip = event.target === thumb ? event.clientX - left - width / 2 : 0;
    bar.setPointerCapture(event.pointerId);
    move(event);
  };
  bar.onpointermove = (event) => bar.hasPointerCapture(event.pointerId) && move(event);
}
