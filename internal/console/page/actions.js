// What each button asks of the process, and the words in which it says so first.

import { post } from './api.js';
import { confirmChange } from './dialog.js';
import { plural } from './format.js';
import { heldBy, labelOf, nameOf } from './report.js';
import { newSelection } from './selection.js';

const target = (table) => ({ stream: table.stream, input: table.input, table: table.alias });

export function pause(table) {
  confirmChange({
    title: `Pause ${nameOf(table)}?`,
    effect: () => 'Nothing is read from this table until it is resumed, even after a restart. It keeps its place, and then ' +
      'catches up with the latest version of each row. Other tables go on.',
    verb: 'Pause',
    async make() {
      await post('pause', target(table));
      return `Asked ${nameOf(table)} to pause.`;
    },
  });
}

export function resume(table) {
  confirmChange({
    title: `Resume ${nameOf(table)}?`,
    effect: () => 'Reading goes on from where it stopped, beginning with what changed during the pause.',
    verb: 'Resume',
    async make() {
      await post('resume', target(table));
      return `Asked ${nameOf(table)} to resume.`;
    },
  });
}

export function resend(table) {
  const selection = newSelection();
  const when = table.phase === 'paused' ? 'That starts once the table is resumed.' : 'Live changes keep flowing meanwhile.';
  confirmChange({
    title: `Resend ${nameOf(table)}?`,
    fields: selection.element,
    effect: () => `${selection.describe()} will be read from the instance and sent to the output again, so consumers get ` +
      `rows that they may already have. ${when}`,
    verb: 'Resend',
    async make() {
      const { id } = await post('resend', { ...target(table), ...selection.request() });
      return `Asked for a resend of ${nameOf(table)}. Its id is ${id}.`;
    },
  });
}

export function cancel(table, snapshot) {
  confirmChange({
    title: `Cancel the resend of ${nameOf(table)}?`,
    effect: () => `Resend ${snapshot.id} stops where it is. The rows that it has sent stay sent, and live changes go on.`,
    verb: 'Cancel the resend',
    async make() {
      await post('cancel', { ...target(table), id: snapshot.id });
      return `Cancelled the resend of ${nameOf(table)}.`;
    },
  });
}

export function rejectHeld(output) {
  confirmChange({
    title: `Reject what ${labelOf(output)} is holding?`,
    effect: () => `All that it holds, now ${plural(heldBy(output), 'message')}, will fail instead of being tried again, and go ` +
      'to its error_output or a fallback. With neither, it comes back and is held again. This is for bad records. ' +
      'In an outage, wait instead: the messages are written when it ends.',
    verb: 'Reject',
    dangerous: true,
    async make() {
      const { rejected } = await post('reject-held', { stream: output.stream, label: output.label });
      return `Rejected ${plural(rejected, 'message')}.`;
    },
  });
}
