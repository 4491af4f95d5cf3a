// Says which process this is, and whether it still answers.

import { Refusal } from './api.js';
import { byId, setBadge, setShown, setText } from './dom.js';
import { joined, moment, sentence } from './format.js';

let lastHeard = null;

export function showContact(report) {
  lastHeard = report.now;
  setText(byId('process'), joined(report.process, report.version));
  setBadge(byId('contact'), 'Live', 'good');
  setShown(byId('lost'), false);
  document.body.classList.remove('stale');
}

export function showLoss(error) {
  const cause = error instanceof Refusal ? sentence(error.message) : 'It may have stopped, or the network may be down.';
  const stale = lastHeard ? `The figures below are stale: they date from ${moment(lastHeard, new Date())}.` : '';
  setBadge(byId('contact'), 'No contact', 'bad');
  setText(byId('lost'), `The process does not answer. ${cause} ${stale} This page keeps trying.`);
  setShown(byId('lost'), true);
  document.body.classList.add('stale');
  document.title = 'No contact · snconnect';
}
