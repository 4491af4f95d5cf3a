// The list of replications, with trouble first.

import { byId, setBadge, setList, setShown, setText, setTone } from './dom.js';
import { bytes, count, duration, joined, label, plural, secondsBetween } from './format.js';
import { drawPlot } from './plot.js';
import { titleOf, toneOfReplication, total } from './report.js';

const MOST_URGENT_FIRST = ['failed', 'stalled', 'degraded', 'connecting', 'running', 'idle', 'inactive'];
const SIDES = { source: 'Cannot read', processor: 'Cannot process', destination: 'Cannot write', stream: 'Cannot run' };

const [filter, show] = ['replication-filter', 'replication-show'].map(byId);
const collator = new Intl.Collator('en', { numeric: true });

let report = { replications: [] };

byId('replication-view').oninput = () => showReplications(report);
byId('replication-view').onsubmit = (event) => event.preventDefault();

export function showReplications(latest) {
  report = latest;
  const all = report.replications.length;
  const chosen = report.replications.filter(isChosen).sort((a, b) => rank(a) - rank(b) || collator.compare(titleOf(a), titleOf(b)));
  setList(byId('replications'), 'replication-row', chosen, titleOf, fill);
  setText(byId('replications-shown'), chosen.length === all ? `All ${count(all)}` : `${count(chosen.length)} of ${count(all)}`);
  setShown(byId('no-replication'), chosen.length === 0);
  setShown(byId('copying'), all > 0);
}

// Running and idle rank alike, so that rows do not move as traffic comes and goes.
const rank = ({ state }) => MOST_URGENT_FIRST.indexOf(state === 'idle' ? 'running' : state);

function isChosen(replication) {
  const text = `${titleOf(replication)} ${replication.state}`.toLowerCase();
  const inView = show.value === 'trouble' ? replication.error : ['all', replication.state, replication.direction].includes(show.value);
  return inView && filter.value.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

function fill(parts, replication) {
  const { error, error_side: side, error_since: since, messages_per_minute: messages, bytes_per_minute: volume } = replication;
  const tone = toneOfReplication(replication);
  const notes = (replication.warnings ?? []).map((message) => ({ key: message, summary: 'Warning', message, tone: 'warn' }));
  if (error) notes.unshift({ key: '', summary: joined(SIDES[side], duration(secondsBetween(since, report.now))), message: error, tone });
  setText(parts.name, titleOf(replication));
  setBadge(parts.state, label(replication.state), tone);
  setList(parts.notes, 'problem', notes, (note) => note.key, fillNote);
  setText(parts.lag, replication.active ? count(replication.lag) : '–');
  setText(parts.messages, count(total(messages)));
  setText(parts.bytes, bytes(total(volume)));
  drawPlot(parts.messagesPlot, messages, messages.length, 1, (peak) => `At most ${plural(peak, 'message')} a minute`);
  drawPlot(parts.bytesPlot, volume, volume.length, 1, (peak) => `At most ${bytes(peak)} a minute`);
}

function fillNote(parts, { summary, message, tone }) {
  setTone(parts.root, tone);
  setText(parts.summary, summary);
  setText(parts.message, message);
}
