// The dialog that confirms a change, makes it, and shows a refusal or asks for the token.

import { Refusal, setToken } from './api.js';
import { byId, setAttribute, setShown, setText, setTone } from './dom.js';
import { sentence } from './format.js';

const NOTICE_MS = 8000;
const NO_ANSWER = 'The process did not answer, so the change may or may not have been made. Check before you try again.';

const [dialog, form, confirm, refusal, token] = ['dialog', 'dialog-form', 'dialog-confirm', 'dialog-refusal', 'token'].map(byId);

let shown = null;
let changed = () => {};
let noticeTimer;

// onChanged calls back after each change that the process has taken.
export function onChanged(callback) {
  changed = callback;
}

// A change has a title, a verb for its button and optional fields. effect() says what it will do, and make() does it and
// returns what to tell the user.
export function confirmChange(change) {
  shown = change;
  setText(byId('dialog-title'), change.title);
  byId('dialog-fields').replaceChildren(change.fields ?? '');
  setText(byId('dialog-effect'), change.effect());
  setText(confirm, change.verb);
  setTone(confirm, change.dangerous ? 'bad' : 'busy');
  setBusy(false);
  setShown(refusal, false);
  askForToken(false);
  dialog.showModal();
}

byId('dialog-back').onclick = () => dialog.close();
form.oninput = () => setText(byId('dialog-effect'), shown.effect());
form.onsubmit = async (event) => {
  event.preventDefault();
  if (confirm.getAttribute('aria-disabled') === 'true') return;
  if (!token.disabled) setToken(token.value.trim());
  // The user may close the dialog, or open another, before the answer comes.
  const change = shown;
  const isOpen = () => dialog.open && shown === change;
  setBusy(true);
  setShown(refusal, false);
  try {
    notify(await change.make());
    if (isOpen()) dialog.close();
    changed();
  } catch (error) {
    if (isOpen()) refuse(error);
    else notify(`${change.verb} failed. ${reasonOf(error)}`);
  }
};

const reasonOf = (error) => (error instanceof Refusal ? `Refused: ${sentence(error.message)}` : NO_ANSWER);

function refuse(error) {
  setBusy(false);
  setText(refusal, reasonOf(error));
  setShown(refusal, true);
  askForToken(error.needsToken === true);
}

// setBusy does not disable the button, which would take the focus from it.
function setBusy(busy) {
  setAttribute(confirm, 'aria-disabled', busy);
}

function askForToken(ask) {
  setShown(byId('token-field'), ask);
  token.disabled = !ask;
  token.value = '';
  if (ask) token.focus();
}

function notify(text) {
  setText(byId('notice'), text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => setText(byId('notice'), ''), NOTICE_MS);
}
