// The row of totals: tables, lag, rate, replications, and each instance's requests against what is allowed.

import { byId, setAttribute, setList, setShown, setText, setTone } from './dom.js';
import { bytes, count, duration, joined, plural, rate, unbroken } from './format.js';
import { hasLag, nameOf, titleOf, total } from './report.js';

const NEARLY_USED = 0.9;

export function showTiles({ tables, instances, replications }) {
  const ofTables = tables.length ? [states('Tables', tables.map((table) => table.phase)), highestLag(tables), totalRate(tables)] : [];
  setList(byId('tiles'), 'tile', [...ofTables, ...ofReplications(replications), ...instances.map(requests)], (tile) => tile.title, fill);
}

function fill(parts, { title, figure, unit = '', note, used, wide = false }) {
  parts.root.classList.toggle('wide', wide);
  setText(parts.title, title);
  setText(parts.figure, figure);
  setText(parts.unit, unit);
  setText(parts.note, note);
  setShown(parts.used, used !== undefined);
  setAttribute(parts.used, 'value', used ?? 0);
  setTone(parts.used, used >= NEARLY_USED ? 'warn' : 'busy');
}

function ofReplications(replications) {
  if (!replications.length) return [];
  const worst = replications.reduce((a, b) => (b.lag > a.lag ? b : a));
  const lastHour = (series) => total(replications.map((replication) => total(replication[series])));
  return [
    states('Replications', replications.map((replication) => replication.state)),
    {
      title: 'Waiting to be copied',
      figure: count(total(replications.map((replication) => replication.lag))),
      unit: 'records',
      note: worst.lag ? `Most in ${titleOf(worst)}` : 'Nothing is behind',
    },
    { title: 'Copied in the last hour', figure: count(lastHour('messages_per_minute')), unit: 'messages', note: bytes(lastHour('bytes_per_minute')) },
  ];
}

function states(title, phases) {
  const counts = new Map();
  for (const phase of phases) counts.set(phase, (counts.get(phase) ?? 0) + 1);
  const commonestFirst = [...counts].sort((a, b) => b[1] - a[1]);
  const note = commonestFirst.map(([phase, n]) => unbroken(`${count(n)} ${phase.replaceAll('_', ' ')}`)).join(', ');
  return { title, figure: count(phases.length), note, wide: true };
}

// highestLag leaves out paused tables, which are meant to fall behind.
function highestLag(tables) {
  const [worst] = tables.filter((t) => hasLag(t) && t.phase !== 'paused').sort((a, b) => b.lag_seconds - a.lag_seconds);
  if (!worst) return { title: 'Highest lag', figure: '–', note: 'No table is being read here' };
  return { title: 'Highest lag', figure: duration(worst.lag_seconds), note: `In ${nameOf(worst)}` };
}

function totalRate(tables) {
  const moving = tables.filter((table) => table.rows_per_second > 0);
  const perSecond = total(moving.map((table) => table.rows_per_second));
  return { title: 'Rows a second', figure: rate(perSecond), note: `From ${plural(moving.length, 'table')}` };
}

function requests(instance) {
  const { requests_last_hour: made, throttled_last_hour: throttled, requests_per_hour: budget, instance_limit: limit } = instance;
  const allowed = budget || limit;
  return {
    title: 'Requests in the last hour',
    wide: true,
    figure: count(made),
    unit: allowed ? `of ${count(allowed)} ${budget ? 'budgeted' : 'allowed'}` : 'no budget set',
    used: allowed ? made / allowed : undefined,
    note: joined(
      instance.user ? `${instance.user} on ${instance.host}` : instance.host,
      budget && limit && `the instance allows ${count(limit)}`,
      throttled && unbroken(`${count(throttled)} throttled`),
      instance.waiting_for_budget && unbroken(`${count(instance.waiting_for_budget)} waiting for the budget`),
    ),
  };
}
