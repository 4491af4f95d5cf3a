// The filter and the sort of the tables.

import { byId } from './dom.js';
import { inTrouble, isStopped, nameOf } from './report.js';

const [filter, show, sort] = ['filter', 'show', 'sort'].map(byId);
const headers = document.querySelectorAll('[data-sort]');
const collator = new Intl.Collator('en', { numeric: true });

const isCopying = (table) => table.phase === 'backfilling' || table.snapshots.length > 0;
const isPaused = (table) => table.phase === 'paused';

// The keys are the values of the options in index.html. Any other value there is a phase.
const STATES = { all: () => true, trouble: inTrouble, copying: isCopying };
const ASCENDING = {
  trouble: (a, b) => urgency(a) - urgency(b),
  name: (a, b) => collator.compare(nameOf(a), nameOf(b)),
  lag: (a, b) => a.lag_seconds - b.lag_seconds,
  rate: (a, b) => a.rows_per_second - b.rows_per_second,
};

const urgency = (table) => [isPaused, isCopying, inTrouble, isStopped].findLastIndex((is) => is(table));

// choose returns the tables that the user asks for, in the order asked for.
export function choose(tables) {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const inState = STATES[show.value] ?? ((table) => table.phase === show.value);
  const [column, direction] = sort.value.split(' ');
  const sign = direction === 'ascending' ? 1 : -1;
  return tables
    .filter((table) => inState(table) && words.every((word) => textOf(table).includes(word)))
    .sort((a, b) => sign * ASCENDING[column](a, b) || ASCENDING.name(a, b));
}

function textOf(table) {
  return [nameOf(table), table.table, table.input, table.instance, table.owner, table.phase].join(' ').toLowerCase();
}

// onViewChanged calls back when choose would answer differently.
export function onViewChanged(callback) {
  const changed = () => {
    markSortedColumn();
    callback();
  };
  byId('view').oninput = changed;
  byId('view').onsubmit = (event) => event.preventDefault();
  byId('clear').onclick = () => {
    filter.value = '';
    show.value = 'all';
    filter.focus();
    changed();
  };
  for (const header of headers) {
    header.onclick = () => {
      // The column's options take turns, beginning with the first.
      const options = [...sort.options].map((option) => option.value).filter((value) => value.startsWith(header.dataset.sort));
      sort.value = options[(options.indexOf(sort.value) + 1) % options.length];
      changed();
    };
  }
  markSortedColumn();
}

function markSortedColumn() {
  const [column, direction] = sort.value.split(' ');
  for (const header of headers) header.parentElement.setAttribute('aria-sort', header.dataset.sort === column ? direction : 'none');
}
