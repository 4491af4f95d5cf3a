// The list of writers, with their messages by outcome.

import { byId, setBadge, setList, setShown, setText, setTone } from './dom.js';
import { count, joined, label, plural } from './format.js';
import { heldBy, labelOf } from './report.js';

// An outcome that is not listed here comes first.
const ORDER = ['created', 'updated', 'deleted', 'duplicate', 'ignored', 'not_found', 'skipped', 'rejected', 'unknown'];
const FAILURES = ['rejected', 'unknown'];

export function showOutputs({ outputs }) {
  setShown(byId('writing'), outputs.length > 0);
  setList(byId('outputs'), 'output', outputs, labelOf, fill);
}

function fill(parts, output) {
  const writes = Object.entries(output.writes).filter(([, n]) => n > 0);
  writes.sort(([a], [b]) => ORDER.indexOf(a) - ORDER.indexOf(b));
  setText(parts.label, labelOf(output));
  setText(parts.where, joined(output.tables.join(', '), output.instance));
  setText(parts.inFlight, output.in_flight ? `${count(output.in_flight)} in flight` : '');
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
