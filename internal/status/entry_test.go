package status_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/status"
)

func TestAnEntryOfVersion1StillOpens(t *testing.T) {
	at := time.Date(2026, 3, 4, 15, 4, 5, 0, time.UTC)
	want := status.Entry{Version: 1, At: at, Released: true, Table: status.Table{
		Alias: "tickets", Name: "incident", Instance: "acme.service-now.com",
		Checkpoint: "servicenow.acme.service-now.com.tickets.sys_updated_on", Phase: "backfilling", Owner: "reader-1/7",
		Position: at.Add(-3 * time.Second), LagSeconds: 3, RowsPerSecond: 950.5, Rows: 12000, PollSeconds: 5,
		Snapshots: []status.Snapshot{{Kind: "backfill", Rows: 12000, Total: 48000, Share: 0.25, SecondsLeft: 38}},
		Problems:  []status.Problem{{Part: "deletes", Message: "the instance failed (HTTP 500)", Since: at.Add(-time.Minute)}},
	}}
	golden, err := os.ReadFile("testdata/entry-v1.json")
	require.NoError(t, err)
	written, err := want.Encode()
	require.NoError(t, err)
	for _, data := range [][]byte{golden, written} {
		got, err := status.DecodeEntry(data)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestAnEntryThatCannotBeUsedSaysWhy(t *testing.T) {
	for data, want := range map[string]string{
		``:                              "damaged",
		`null`:                          "damaged",
		`{"version":1,"table":{"ph`:     "damaged",
		`{"version":1}`:                 "damaged",
		`{"version":2,"table":"other"}`: "later release",
		strings.Repeat(" ", 2<<20):      "1 MiB",
	} {
		_, err := status.DecodeEntry([]byte(data))
		assert.ErrorContains(t, err, want, "%.40s", data)
	}
}
