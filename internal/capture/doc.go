// Package capture reads ServiceNow tables as a stream of changes that loses nothing.
//
// A Reader keeps one table per goroutine going. A table starts a run from its stored checkpoint, and another after a
// failure or a handover. A run puts the parts together and says when each works: scan reads, snapshot copies the rows
// that are older than a cut, tail follows the rest, emit sends, and checkpoint stores how far that has been acknowledged.
// An Inspector reads with the same parts for the commands, and stores nothing.
//
// Delivery is at least once. A change is found only if it shows within Config.LateCommitWindow of its stamp, and a
// delete only if the instance audits it. docs/architecture.md has the whole picture.
package capture
