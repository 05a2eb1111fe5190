// The ticks of time and frequency. Each is [a share of the axis, its text].

import { clock, element } from "./page.js";

const TIME_STEPS_S = [0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 28800];
const TIME_PX = 84;
const FREQUENCY_PX = 22;

export function timeTicks(start_s, end_s, width) {
  const step = TIME_STEPS_S.find((step) => (step / (end_s - start_s)) * width >= TIME_PX) ?? TIME_STEPS_S.at(-1);
  const digits = Math.max(-Math.floor(Math.log10(step)), 0);
  const ticks = [];
  for (let count = Math.ceil(start_s / step); count * step < end_s; count++) {
    ticks.push([(count * step - start_s) / (end_s - start_s), clock(count * step, digits)]);
  }
  return ticks;
}

/** The roundest frequencies first, and then any others that have room. */
export function frequencyTicks(source, height) {
  const ticks = [];
  for (const multiple of [1, 2, 4, 5, 6, 3]) {
    for (const decade of [1e5, 1e4, 1e3, 1e2]) {
      const hz = multiple * decade;
      const share = source.height(hz);
      const inside = Math.min(share, 1 - share) * height > FREQUENCY_PX / 2;
      const clear = ticks.every(([other]) => Math.abs(other - share) * height >= FREQUENCY_PX);
      if (inside && clear) ticks.push([share, hz < 1000 ? `${hz} Hz` : `${hz / 1000} kHz`]);
    }
  }
  return ticks;
}

export function showTicks(axis, side, ticks) {
  const marks = ticks.map(([share, text]) => {
    const mark = element("span", {}, text);
    mark.style[side] = `${100 * share}%`;
    return mark;
  });
  axis.replaceChildren(...marks);
}
