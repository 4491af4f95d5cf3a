// The list of writers, with their messages by outcome.

import { byId, setBadge, setList, setShown, setText, setTone } from './dom.js';
import { count, label, plural } from './format.js';

// An outcome that is not listed here comes first.
const ORDER = ['created', 'updated', 'deleted', 'duplicate', 'not_found', 'skipped', 'rejected', 'unknown'];
const FAILURES = ['rejected', 'unknown'];

export const labelOf = (output) => [output.stream, output.label || 'output'].filter(Boolean).join('/');

export const heldBy = (output) => output.held.reduce((sum, hold) => sum + hold.messages, 0);

export function showOutputs({ outputs }) {
  setShown(byId('writing'), outputs.length > 0);
  setList(byId('outputs'), 'output', outputs, labelOf, fill);
}

function fill(parts, output) {
  const writes = Object.entries(output.writes ?? {}).filter(([, n]) => n > 0);
  writes.sort(([a], [b]) => ORDER.indexOf(a) - ORDER.indexOf(b));
  setText(parts.label, labelOf(output));
  setText(parts.where, output.instance);
  if (output.held.length) setBadge(parts.state, `Holding ${plural(heldBy(output), 'message')}`, 'warn');
  else if (writes.length) setBadge(parts.state, 'Nothing held', 'good');
  else setBadge(parts.state, 'Nothing written yet', 'plain');
  setList(parts.writes, 'outcome', writes, ([outcome]) => outcome, fillOutcome);
}

function fillOutcome(parts, [outcome, n]) {
  setText(parts.name, label(outcome));
  setText(parts.count, count(n));
  if (FAILURES.includes(outcome)) setTone(parts.count, 'bad');
}
