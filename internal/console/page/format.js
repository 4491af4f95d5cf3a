// Puts figures and times into words.

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });

export const count = (n) => whole.format(n);

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

export const joined = (...parts) => parts.filter(Boolean).join(' · ');

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// label turns a name such as not_found into "Not found".
export const label = (name) => capital(name.replaceAll('_', ' '));

// sentence ends a message with a full stop. It adds no capital, since the first word may be a table's or a field's name.
export const sentence = (text) => (/[.!?]$/.test(text) ? text : `${text}.`);

export function rate(perSecond) {
  if (perSecond === 0 || perSecond >= 9.95) return count(perSecond);
  return perSecond < 0.05 ? '<0.1' : perSecond.toFixed(1);
}

export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(n, 1)) / 3));
  const figure = n / 1000 ** power;
  return unbroken(`${power > 0 && figure < 9.95 ? figure.toFixed(1) : count(figure)} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`);
}

// unbroken keeps a few words on one line.
export const unbroken = (text) => text.replaceAll(' ', '\u00a0');

export const duration = (seconds) => unbroken(inLargestUnits(Math.max(0, Math.round(seconds))));

function inLargestUnits(s) {
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(s / unit));
  if (minutes < 2) return `${s} s`;
  if (hours === 0) return `${minutes} min`;
  if (hours < 48) return minutes % 60 === 0 ? `${hours} h` : `${hours} h ${minutes % 60} min`;
  return `${count(days)} days`;
}

export const secondsBetween = (from, to) => (new Date(to) - new Date(from)) / 1000;

// moment is in UTC, as the commands' times are. It has a date unless that is the date of now.
export function moment(time, now) {
  const [date, clock] = new Date(time).toISOString().split(/[T.]/);
  return new Date(now).toISOString().startsWith(date) ? `${clock} UTC` : `${date} ${clock} UTC`;
}
