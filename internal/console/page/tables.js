// The list of tables.

import { byId, setList, setShown, setText } from './dom.js';
import { count, duration } from './format.js';
import { fillRow } from './row.js';
import { keyOf } from './report.js';
import { choose, onViewChanged } from './view.js';

const body = byId('tables');

let report = { tables: [] };
let history = { series: new Map(), steps: 0 };
let shownKeys = [];
let underPointer = false;

// :hover will not do, because on a touch screen it stays after the finger has gone.
body.onpointerenter = () => { underPointer = true; };
body.onpointerleave = () => { underPointer = false; };

onViewChanged(() => draw(choose(report.tables)));

export function showTables(latest) {
  report = latest;
  const chosen = choose(report.tables);
  draw(isInUse() ? inShownOrder(chosen) : chosen);
}

export function showHistory(answer) {
  const steps = Math.max(0, ...answer.tables.map((table) => table.lag_seconds.length));
  history = { series: new Map(answer.tables.map((table) => [keyOf(table), table])), steps };
  setText(byId('plotted'), steps ? ` · plots show the last ${duration(steps * answer.step_seconds)}` : '');
  showTables(report);
}

// isInUse reports whether moving a row now would take it from under the pointer, the keyboard or a selection.
function isInUse() {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && body.contains(selection.anchorNode);
  return underPointer || isSelected || body.querySelector(':focus-visible') !== null;
}

// inShownOrder keeps the rows that are shown in their places, and adds the other chosen ones at the end.
function inShownOrder(chosen) {
  const tables = new Map(report.tables.map((table) => [keyOf(table), table]));
  const keys = new Set([...shownKeys, ...chosen.map(keyOf)]);
  return [...keys].map((key) => tables.get(key)).filter(Boolean);
}

function draw(tables) {
  const all = report.tables.length;
  const differ = (field) => new Set(report.tables.map((table) => table[field]).filter(Boolean)).size > 1;
  const varies = { input: differ('input'), instance: differ('instance'), poll: differ('poll_interval_seconds') };
  const context = { now: report.now, process: report.process, history, varies };
  shownKeys = tables.map(keyOf);
  setList(body, 'table-row', tables, keyOf, (parts, table) => fillRow(parts, table, context));
  setText(byId('shown'), tables.length === all ? `All ${count(all)}` : `${count(tables.length)} of ${count(all)}`);
  setShown(byId('no-match'), tables.length === 0);
  setShown(byId('reading'), all > 0);
}
