// One table's row.

import { cancel, pause, resend, resume } from './actions.js';
import { setAttribute, setBadge, setList, setShown, setText, setTone } from './dom.js';
import { count, duration, joined, label, moment, plural, rate, secondsBetween } from './format.js';
import { drawPlot } from './plot.js';
import { effectOf, hasLag, inTrouble, isStopped, keyOf, nameOf } from './report.js';

const TONES = { following: 'good', backfilling: 'busy', starting: 'busy' };

// A plot's scale is at least this, so that the usual wobble does not look like an event.
const LEAST_LAG_SCALE = 30;
const LEAST_RATE_SCALE = 1;

export function fillRow(parts, table, context) {
  const paused = table.phase === 'paused';
  setText(parts.alias, nameOf(table));
  setText(parts.where, whereOf(table, context));
  setBadge(parts.phase, label(table.phase), toneOf(table));
  setList(parts.problems, 'problem', table.problems, (p) => p.part, (item, p) => fillProblem(item, table, p, context.now));
  setList(parts.warnings, 'problem', table.warnings ?? [], (text) => text, fillWarning);
  setList(parts.snapshots, 'snapshot', table.snapshots, (s) => s.id ?? s.kind, (item, s) => fillSnapshot(item, table, s));
  fillFigures(parts, table, context);

  setText(parts.pause, paused ? 'Resume' : 'Pause');
  setAttribute(parts.pause, 'aria-label', `${parts.pause.textContent} ${nameOf(table)}`);
  setAttribute(parts.resend, 'aria-label', `Resend ${nameOf(table)}`);
  parts.pause.onclick = () => (paused ? resume(table) : pause(table));
  parts.resend.onclick = () => resend(table);
}

function toneOf(table) {
  if (isStopped(table)) return 'bad';
  return inTrouble(table) ? 'warn' : TONES[table.phase] ?? 'plain';
}

// whereOf leaves out what all tables have in common.
function whereOf(table, { process, varies }) {
  return joined(
    table.table !== table.alias && table.table,
    varies.input && table.input,
    varies.instance && table.instance,
    table.owner && table.owner !== process && `read by ${table.owner}`,
    varies.poll && pollOf(table),
  );
}

const pollOf = (table) => table.poll_interval_seconds >= 1 && `polled every ${duration(table.poll_interval_seconds)}`;

function fillFigures(parts, table, { now, history }) {
  const series = history.series.get(keyOf(table));
  setText(parts.lag, hasLag(table) ? duration(table.lag_seconds) : '–');
  setAttribute(parts.lag, 'title', joined(table.position && `Read up to ${moment(table.position, now)}`, pollOf(table)));
  setText(parts.rate, hasLag(table) ? rate(table.rows_per_second) : '–');
  drawPlot(parts.lagPlot, series?.lag_seconds, history.steps, LEAST_LAG_SCALE, (peak) => `Lag was at most ${duration(peak)}`);
  drawPlot(parts.ratePlot, series?.rows_per_second, history.steps, LEAST_RATE_SCALE, (peak) => `Rate was at most ${rate(peak)}`);
}

function fillProblem(parts, table, problem, now) {
  setTone(parts.root, toneOf(table));
  setText(parts.summary, joined(effectOf(table, problem), problem.since && duration(secondsBetween(problem.since, now))));
  setText(parts.message, problem.message);
}

function fillWarning(parts, text) {
  setTone(parts.root, 'warn');
  setText(parts.summary, 'Warning');
  setText(parts.message, text);
}

function fillSnapshot(parts, table, snapshot) {
  const { kind, rows, total, share, seconds_left: left } = snapshot;
  setAttribute(parts.bar, 'value', share);
  setAttribute(parts.bar, 'aria-label', `${label(kind)} of ${nameOf(table)}`);
  setText(parts.share, `${label(kind)} ${Math.floor(share * 100)}%`);
  setText(parts.left, left && table.phase !== 'paused' ? `${duration(left)} left` : '');
  setText(parts.rows, total >= rows && total > 0 ? `${count(rows)} of about ${plural(total, 'row')}` : plural(rows, 'row'));
  setAttribute(parts.share, 'title', snapshot.id ? `Request ${snapshot.id}` : '');
  setShown(parts.cancel, kind === 'resend');
  setAttribute(parts.cancel, 'aria-label', `Cancel the resend of ${nameOf(table)}`);
  parts.cancel.onclick = () => cancel(table, snapshot);
}
