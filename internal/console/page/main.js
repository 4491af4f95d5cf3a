// Fetches the status and the history again and again, and hands them to each section of the page.

import { get } from './api.js';
import { showContact, showLoss } from './contact.js';
import { onChanged } from './dialog.js';
import { byId, setShown } from './dom.js';
import { showOutputs } from './outputs.js';
import { showReplications } from './replications.js';
import { isEmpty } from './report.js';
import { showHistory, showTables } from './tables.js';
import { showTiles } from './tiles.js';
import { showTrouble } from './trouble.js';

const STATUS_EVERY_MS = 2000;
const HISTORY_EVERY_MS = 15000;

function show(report) {
  showContact(report);
  showTrouble(report);
  showTiles(report);
  showOutputs(report);
  showReplications(report);
  showTables(report);
  setShown(byId('idle'), isEmpty(report));
  setShown(byId('report'), true);
}

// follow asks for path at intervals, and returns a function that asks at once. Only the newest request's answer counts.
function follow(path, interval, onAnswer, onFailure) {
  let timer;
  let newest;
  async function ask() {
    clearTimeout(timer);
    const request = newest = get(path);
    const [outcome] = await Promise.allSettled([request]);
    if (request !== newest) return;
    timer = setTimeout(ask, interval);
    if (outcome.status === 'fulfilled') onAnswer(outcome.value);
    else onFailure(outcome.reason);
  }
  ask();
  return ask;
}

const refreshStatus = follow('status', STATUS_EVERY_MS, show, showLoss);
// Without a new history the plots stay as they are; the status tells of a lost process.
const refreshHistory = follow('history', HISTORY_EVERY_MS, showHistory, () => {});

onChanged(refreshStatus);
// Browsers slow the timers of a hidden tab.
document.addEventListener('visibilitychange', () => {
  if (document.hidden) return;
  refreshStatus();
  refreshHistory();
});
