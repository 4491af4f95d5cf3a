// The top of the page: whatever is not moving, why, and since when.

import { rejectHeld } from './actions.js';
import { byId, setList, setShown, setText, setTone } from './dom.js';
import { count, duration, moment, plural, secondsBetween } from './format.js';
import { effectOf, isStopped, labelOf, nameOf } from './report.js';

const SHOWN_AT_FIRST = 4;
const NAMES_SHOWN = 3;

let report;
let showAll = false;

byId('more-troubles').onclick = () => {
  showAll = !showAll;
  showTrouble(report);
};

export function showTrouble(latest) {
  report = latest;
  const troubles = [...ofStreams(), ...ofOutputs(), ...ofInstances(), ...ofTables()];
  troubles.sort((a, b) => (b.tone === 'bad') - (a.tone === 'bad'));
  setList(byId('troubles'), 'trouble-item', showAll ? troubles : troubles.slice(0, SHOWN_AT_FIRST), (t) => t.key, fill);
  setShown(byId('more-troubles'), troubles.length > SHOWN_AT_FIRST);
  setText(byId('more-troubles'), showAll ? 'Show fewer' : `Show all ${count(troubles.length)} problems`);

  const verdict = troubles.length ? plural(troubles.length, 'problem') : 'No problems';
  setText(byId('verdict'), verdict);
  setTone(byId('verdict'), troubles[0]?.tone ?? 'good');
  setShown(byId('trouble'), report.tables.length + report.outputs.length + report.failures.length > 0);
  document.title = troubles.length ? `${verdict} · snconnect` : 'snconnect';
}

function fill(parts, trouble) {
  const { since, output } = trouble;
  setTone(parts.root, trouble.tone);
  setText(parts.subject, trouble.subject);
  setText(parts.effect, trouble.effect);
  setText(parts.message, trouble.message);
  setText(parts.since, since ? `For ${duration(secondsBetween(since, report.now))}, since ${moment(since, report.now)}` : '');
  setShown(parts.reject, output);
  parts.reject.onclick = () => rejectHeld(output);
}

function subjectOf(names) {
  if (names.length === 1) return `Table ${names[0]}`;
  const others = names.length - NAMES_SHOWN;
  return `Tables ${names.slice(0, NAMES_SHOWN).join(', ')}${others > 0 ? ` and ${count(others)} more` : ''}`;
}

// ofTables makes one trouble of tables that have the same problem, as all have in an outage.
function ofTables() {
  const troubles = new Map();
  for (const table of report.tables) {
    for (const problem of table.problems) {
      const { message, since } = problem;
      const effect = effectOf(table, problem);
      const key = `${effect}: ${message}`;
      const trouble = troubles.get(key) ?? { key, names: [], effect, message, since, tone: isStopped(table) ? 'bad' : 'warn' };
      trouble.names.push(nameOf(table));
      if (new Date(since) < new Date(trouble.since)) trouble.since = since;
      troubles.set(key, trouble);
    }
  }
  return [...troubles.values()].map((trouble) => ({ ...trouble, subject: subjectOf(trouble.names) }));
}

function ofStreams() {
  const streamOf = (id) => (id ? `Stream ${id}` : 'The pipeline');
  return report.failures.map(({ stream, component, resource, message, since }) => ({
    key: JSON.stringify([stream, component]),
    subject: resource ? `Resource ${component}` : streamOf(stream),
    effect: resource ? 'What uses it waits; mend it and restart' : 'Stopped until its config is saved or sent again',
    message,
    since,
    tone: 'bad',
  }));
}

function ofOutputs() {
  return report.outputs.flatMap((output) => output.held.map((hold) => ({
    key: JSON.stringify([output.stream, output.label, hold.table]),
    subject: `Output ${labelOf(output)}`,
    effect: `Holding ${plural(hold.messages, 'message')}${hold.table ? ` for ${hold.table}` : ''}`,
    message: hold.message,
    since: hold.since,
    tone: 'warn',
    output,
  })));
}

function ofInstances() {
  const throttled = report.instances.filter((instance) => secondsBetween(report.now, instance.throttled_until) > 0);
  return throttled.map((instance) => ({
    key: JSON.stringify([instance.host, instance.user]),
    subject: instance.host,
    effect: 'Throttled',
    message: `The instance asked for no requests until ${moment(instance.throttled_until, report.now)}, when work goes on by ` +
      'itself. If this keeps happening, set requests_per_hour below its rate limit, or have that limit raised.',
    tone: 'warn',
  }));
}
