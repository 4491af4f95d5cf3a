// Names and states of the tables, outputs and replications in a status report, on which the sections of the page agree.

export const keyOf = (table) => JSON.stringify([table.stream ?? '', table.input ?? '', table.alias]);

export const nameOf = (table) => (table.stream ? `${table.stream}/${table.alias}` : table.alias);

export const isStopped = (table) => table.phase === 'parked' || table.phase === 'damaged';

export const inTrouble = (table) => isStopped(table) || table.problems.length > 0;

// hasLag is false where this process does not know the lag, which the status then gives as 0.
export const hasLag = (table) => table.lag_seconds > 0 || table.phase === 'following' || table.phase === 'backfilling';

const EFFECTS = {
  changes: 'Changes are held up',
  deletes: 'Deletes are held up',
  snapshot: 'A backfill or resend is in trouble',
  checkpoint: 'The checkpoint is not being saved',
  output: 'Waiting for the output',
};

// effectOf says what a problem does to its table.
export function effectOf(table, problem) {
  return isStopped(table) ? 'Stopped until this is mended' : EFFECTS[problem.part] ?? 'Held up';
}

export const labelOf = (output) => (output.stream ? `${output.stream}/${output.label}` : output.label);

export const heldBy = (output) => output.held.reduce((sum, hold) => sum + hold.messages, 0);

export const isEmpty = (report) => ['tables', 'outputs', 'replications', 'failures'].every((list) => report[list].length === 0);

export const titleOf = (replication) => (replication.stream ? `${replication.stream}/${replication.name}` : replication.name);

const REPLICATION_TONES = { failed: 'bad', stalled: 'bad', degraded: 'warn', connecting: 'busy', running: 'good', idle: 'good' };

export const toneOfReplication = (replication) => REPLICATION_TONES[replication.state] ?? 'plain';

export const total = (values) => values.reduce((sum, value) => sum + value, 0);
