// Package capture reads ServiceNow tables as a stream of changes that loses nothing.
//
// A Reader runs one table per goroutine. Each session of a table probes it (probe.go), copies the rows that are older
// than a cut (backfill.go) and then follows it (follower.go): a sweep reads what is new, and re-listings at growing ages
// find rows that committed behind their stamp. Deletes come from one shared tail of the audit (audit.go, deletes.go).
//
// All reading goes through a cursor (cursor.go), which knows that a short or empty page proves nothing. All sending goes
// through the ledger (ledger.go), which keeps each key in order and lets the checkpoint follow acknowledgements.
package capture

import "github.com/snconnect/snconnect/internal/servicenow"

// Stamp is a date-time on the instance, in whole seconds.
type Stamp = servicenow.Stamp
