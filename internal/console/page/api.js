// Talks to the process. Paths are relative, so that the page also works behind a proxy's prefix.

const READ_TIMEOUT_MS = 8000;
const CHANGE_TIMEOUT_MS = 60000;

// Refusal is an answer that says no. Any other error means that no answer came.
export class Refusal extends Error {
  constructor(message, needsToken) {
    super(message);
    this.needsToken = needsToken;
  }
}

let tokenHeader = {};

export function setToken(token) {
  // Authorization is left to http.basic_auth or a proxy. A header holds bytes, not characters.
  tokenHeader = { 'X-Snconnect-Token': String.fromCharCode(...new TextEncoder().encode(token)) };
}

export function get(path) {
  return send(path, { cache: 'no-store', signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
}

export function post(path, body) {
  return send(path, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', ...tokenHeader },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(CHANGE_TIMEOUT_MS),
  });
}

async function send(path, options) {
  // fetch refuses an address with a login in it, which the page's own may have under http.basic_auth.
  const response = await fetch(new URL(path, location.origin + location.pathname), options);
  const answer = parse(await response.text());
  if (response.ok && answer) return answer;
  throw new Refusal(answer?.error ?? `Something other than snconnect answered, with HTTP ${response.status}`, answer?.needs_token);
}

// parse returns null for what is not JSON, such as a proxy's error page.
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
