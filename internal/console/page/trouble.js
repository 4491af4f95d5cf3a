// The top of the page: whatever is not moving, why, and since when.

import { rejectHeld } from './actions.js';
import { byId, setList, setShown, setText, setTone } from './dom.js';
import { count, duration, moment, plural, secondsBetween } from './format.js';
import { effectOf, isEmpty, isStopped, labelOf, nameOf, titleOf, toneOfReplication } from './report.js';

const SHOWN_AT_FIRST = 4;
const NAMES_SHOWN = 3;
const REPLICATION_EFFECTS = {
  source: 'The source cannot be read',
  processor: 'A processor fails on a record',
  destination: 'The destination does not take records',
  stream: 'Stopped',
};
// What `snconnect replicate` can refuse to take up, by the names that its failures give.
const REFUSED = ['the replication file', 'the changed certificates', 'the local clusters as they are'];

let report;
let showAll = false;

byId('more-troubles').onclick = () => {
  showAll = !showAll;
  showTrouble(report);
};

export function showTrouble(latest) {
  report = latest;
  const troubles = [...ofStreams(), ...ofOutputs(), ...ofInstances(), ...ofReplications(), ...ofTables()];
  troubles.sort((a, b) => (b.tone === 'bad') - (a.tone === 'bad'));
  setList(byId('troubles'), 'trouble-item', showAll ? troubles : troubles.slice(0, SHOWN_AT_FIRST), (t) => t.key, fill);
  setShown(byId('more-troubles'), troubles.length > SHOWN_AT_FIRST);
  setText(byId('more-troubles'), showAll ? 'Show fewer' : `Show all ${count(troubles.length)} problems`);

  const verdict = troubles.length ? plural(troubles.length, 'problem') : 'No problems';
  setText(byId('verdict'), verdict);
  setTone(byId('verdict'), troubles[0]?.tone ?? 'good');
  setShown(byId('trouble'), !isEmpty(report));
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

function subjectOf(noun, names) {
  if (names.length === 1) return `${noun} ${names[0]}`;
  const others = names.length - NAMES_SHOWN;
  return `${noun}s ${names.slice(0, NAMES_SHOWN).join(', ')}${others > 0 ? ` and ${count(others)} more` : ''}`;
}

// grouped makes one trouble of those that have the same problem, as all have in an outage.
function grouped(noun, problems) {
  const troubles = new Map();
  for (const { name, effect, message, since, tone } of problems) {
    const key = `${effect}: ${message}`;
    const trouble = troubles.get(key) ?? { key, names: [], effect, message, since, tone };
    trouble.names.push(name);
    if (new Date(since) < new Date(trouble.since)) trouble.since = since;
    troubles.set(key, trouble);
  }
  return [...troubles.values()].map((trouble) => ({ ...trouble, subject: subjectOf(noun, trouble.names) }));
}

function ofTables() {
  return grouped('Table', report.tables.flatMap((table) => table.problems.map((problem) => ({
    ...problem, name: nameOf(table), effect: effectOf(table, problem), tone: isStopped(table) ? 'bad' : 'warn',
  }))));
}

function ofReplications() {
  return grouped('Replication', report.replications.filter(({ error }) => error).map((replication) => ({
    name: titleOf(replication),
    effect: replication.state === 'degraded' ? 'Only one Hermes cluster is read' : REPLICATION_EFFECTS[replication.error_side],
    message: replication.error,
    since: replication.error_since,
    tone: toneOfReplication(replication),
  })));
}

function ofStreams() {
  return report.failures.map((failure) => ({
    ...failure, ...wordsFor(failure), key: JSON.stringify([failure.stream, failure.component]), tone: 'bad',
  }));
}

function wordsFor({ stream, component, resource }) {
  if (REFUSED.includes(component)) return { subject: `Cannot use ${component}`, effect: 'The replications go on as they were' };
  if (resource) return { subject: `Resource ${component}`, effect: 'What uses it waits; mend it and restart' };
  return { subject: stream ? `Stream ${stream}` : 'The pipeline', effect: 'Stopped until its config is saved or sent again' };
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
