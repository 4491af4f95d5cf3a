// A small plot of one series, from zero up, with the present at its right edge.

import { setAttribute, setText } from './dom.js';

const WIDTH = 100;
const HEIGHT = 24;

const drawn = new WeakMap();

// drawPlot spreads steps over the width; values, if any, are the last of them. describe(peak) is the plot in words.
export function drawPlot(svg, values, steps, leastScale, describe) {
  if (drawn.has(svg) && drawn.get(svg) === values) return;
  drawn.set(svg, values);
  const [title, area, line] = svg.children;
  if (!values?.length) {
    setText(title, 'No history yet');
    setAttribute(area, 'd', '');
    setAttribute(line, 'd', '');
    return;
  }
  const peak = Math.max(...values);
  const y = (value) => (HEIGHT * (1 - value / Math.max(peak, leastScale))).toFixed(1);
  const x = (step) => (WIDTH * (steps - values.length + step) / steps).toFixed(1);
  // Each value is at the middle of its step. The first and the last reach out to the ends, so that a lone one is a line too.
  const middles = values.map((value, i) => `${x(i + 0.5)},${y(value)}`);
  const path = `M${x(0)},${y(values[0])} ${middles.join(' ')} ${WIDTH},${y(values.at(-1))}`;
  setAttribute(svg, 'viewBox', `0 0 ${WIDTH} ${HEIGHT}`);
  setText(title, describe(peak));
  setAttribute(area, 'd', `${path} V${HEIGHT} H${x(0)} Z`);
  setAttribute(line, 'd', path);
}
