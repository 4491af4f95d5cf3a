package status

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/status"
)

var now = time.Date(2026, 3, 4, 15, 0, 0, 0, time.UTC)

func following(alias string) status.Table {
	return status.Table{Alias: alias, Phase: "following", Owner: "pod/7", Position: now, LagSeconds: 2, RowsPerSecond: 1.5, PollSeconds: 5}
}

func TestTroubleComesFirst(t *testing.T) {
	copying, parked := following("cmdb_ci"), following("sys_user")
	copying.Phase, copying.RowsPerSecond = "backfilling", 1900
	copying.Snapshots = []status.Snapshot{{Kind: "backfill", Rows: 12000, Total: 48000, Share: 0.25, SecondsLeft: 190}}
	parked.Phase, parked.LagSeconds, parked.RowsPerSecond = "parked", 7500, 0
	parked.Problems = []status.Problem{{Part: "changes", Message: "denied; grant a role", Since: now.Add(-2 * time.Hour)}}
	assert.Equal(t, `Running as pod/7, version v1. The console is at http://localhost:1/servicenow/

! hr has stopped until its config is saved or sent again:
    no such table
! sys_user (changes), since 2026-03-04 13:00:00 UTC (2h00m):
    denied; grant a role
! tickets holds 3 messages for incident, since 2026-03-04 14:59:00 UTC (1m00s):
    refused; restore the role

OUTPUT   IN FLIGHT  HELD  WRITES
tickets  5          3     1,200 created, 1 rejected

INSTANCE  USER   REQUESTS IN THE LAST HOUR  THROTTLED
acme      kafka  900, of a budget of 1,000  2; the instance asks for a pause of 50s more

TABLE     PHASE        LAG    ROWS/S  POSITION (UTC)       OWNER  SNAPSHOTS
sys_user  parked       2h05m  0       2026-03-04 15:00:00  pod/7  -
cmdb_ci   backfilling  2s     1,900   2026-03-04 15:00:00  pod/7  backfill 25%, 12,000 of about 48,000 rows, 3m10s left
incident  following    2s     1.5     2026-03-04 15:00:00  pod/7  -
`, render(status.Report{
		Running: true, Process: "pod/7", Version: "v1", Console: "http://localhost:1/servicenow/", Now: now,
		Failures: []status.Failure{{Stream: "hr", Component: "input", Message: "no such table"}},
		Tables:   []status.Table{following("incident"), copying, parked},
		Outputs: []status.Output{{
			Label: "tickets", InFlight: 5, Writes: map[string]int64{"rejected": 1, "created": 1200},
			Held: []status.Hold{{Table: "incident", Messages: 3, Message: "refused; restore the role", Since: now.Add(-time.Minute)}},
		}},
		Instances: []status.Instance{{
			Host: "acme", User: "kafka", RequestsLastHour: 900, Budget: 1000, ThrottledLastHour: 2, ThrottledUntil: now.Add(50 * time.Second),
		}},
	}))
}

func TestAnOutageOf500TablesIsSaidOnceAndStaysOnTheScreen(t *testing.T) {
	report := status.Report{Now: now}
	for i := range 500 {
		table := following(fmt.Sprint("t", i))
		table.Problems = []status.Problem{{Part: "changes", Message: strings.Repeat("down ", 30)}}
		report.Tables = append(report.Tables, table)
	}
	screen := fitted(render(report), 100, 24)
	assert.Contains(t, screen, "! t0, t1, t2, t3, t4 and 495 more (changes):")
	assert.Equal(t, 22, strings.Count(screen, "\n"), "one line takes two rows, and the cursor one")
	assert.Contains(t, screen, "… and 485 more lines")
}

func TestNoTextCanCommandTheTerminal(t *testing.T) {
	const text = "é\x1b[2J\u009b2J\a\r\n\t\x7f\u202e\U000e0041!"
	report := status.Report{
		Process: text, Version: text, Notes: []string{text},
		Tables: []status.Table{{
			Stream: text, Alias: text, Phase: text, Owner: text,
			Snapshots: []status.Snapshot{{ID: text}}, Problems: []status.Problem{{Part: text, Message: text}},
		}},
		Outputs:   []status.Output{{Label: text, Writes: map[string]int64{text: 1}, Held: []status.Hold{{Table: text, Message: text}}}},
		Instances: []status.Instance{{Host: text, User: text}},
	}
	var asJSON strings.Builder
	require.NoError(t, writeJSON(&asJSON, report, ""))
	for _, printed := range []string{render(report), asJSON.String()} {
		assert.Regexp(t, `^[ -~é\n]*$`, printed)
		assert.Contains(t, printed, `é\u001b[2J\u009b2J`)
	}
	var decoded status.Report
	require.NoError(t, json.Unmarshal([]byte(asJSON.String()), &decoded))
	assert.Equal(t, report, decoded)
}

func TestReplicationsInTroubleComeFirstAndShareAnEntry(t *testing.T) {
	minutes := append(make([]int64, status.MinutesKept-3), 1000, 200, 5)
	report := status.Report{Running: true, Process: "pod/7", Version: "v1", Console: "here", Now: now}
	for i, state := range []string{"inactive", "running", "failed", "failed"} {
		r := status.Replication{
			Name: fmt.Sprintf("t%d [prod] -> t [SN]", i), Active: i > 0, State: state, Lag: 7, MessagesPerMinute: minutes, BytesPerMinute: minutes,
		}
		if state == "failed" {
			r.Error, r.ErrorSide, r.ErrorSince = "down; start it", "source", now.Add(-time.Duration(i)*time.Minute)
		}
		report.Replications = append(report.Replications, r)
	}
	report.Replications[1].Warnings = []string{"a shared group"}
	assert.Equal(t, `Running as pod/7, version v1. The console is at here

! t2 [prod] -> t [SN], t3 [prod] -> t [SN] (source), since 2026-03-04 14:57:00 UTC (3m00s):
    down; start it

Warning for t1 [prod] -> t [SN]: a shared group

REPLICATION          STATE     LAG  LAST MINUTE  LAST HOUR       ERROR SINCE (UTC)
t2 [prod] -> t [SN]  failed    7    200 (200 B)  1,205 (1.2 kB)  2026-03-04 14:58:00
t3 [prod] -> t [SN]  failed    7    200 (200 B)  1,205 (1.2 kB)  2026-03-04 14:57:00
t1 [prod] -> t [SN]  running   7    200 (200 B)  1,205 (1.2 kB)  -
t0 [prod] -> t [SN]  inactive  -    200 (200 B)  1,205 (1.2 kB)  -
`, render(report))
}
