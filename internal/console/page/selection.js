// The fields of the resend dialog, which say which rows to send.

import { copyTemplate, setShown } from './dom.js';
import { plural } from './format.js';

export function newSelection() {
  const parts = copyTemplate('selection');
  const chosen = () => parts.root.querySelector(':checked').value;
  const text = (name) => parts[name].value.trim();
  const ids = () => [...new Set(text('ids').split(/[\s,;"']+/).filter(Boolean))];

  // An empty request means the whole table, so a choice whose field is empty must never be sent.
  const choices = {
    all: {
      request: () => ({}),
      describe: () => 'Every row of the table',
    },
    ids: {
      request: () => ({ ids: ids() }),
      describe: () => (ids().length ? `The ${plural(ids().length, 'row')} named above` : 'The rows named above'),
      lack: () => ids().length === 0 && [parts.ids, 'Give at least one sys_id.'],
    },
    range: {
      request: () => ({ since: text('since') || undefined, until: text('until') || undefined }),
      describe: () => 'Every row whose last change lies in this range',
      lack: () => !text('since') && !text('until') && [parts.since, 'Give a start, an end or both.'],
    },
    query: {
      request: () => ({ query: text('query') }),
      describe: () => 'Every row that matches this query',
      lack: () => !text('query') && [parts.query, 'Give a query.'],
    },
  };

  function update() {
    for (const group of parts.root.querySelectorAll('[data-rows]')) setShown(group, group.dataset.rows === chosen());
    const [lacking, complaint] = choices[chosen()].lack?.() || [];
    for (const field of [parts.ids, parts.since, parts.query]) field.setCustomValidity(field === lacking ? complaint : '');
  }
  parts.root.oninput = update;
  update();

  return { element: parts.root, request: () => choices[chosen()].request(), describe: () => choices[chosen()].describe() };
}
