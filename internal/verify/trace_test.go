package verify

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/servicenow"
)

func TestTheEvidenceOfARowKeepsItsFormat(t *testing.T) {
	stamp := servicenow.StampOf(time.Date(2026, 3, 4, 15, 4, 5, 0, time.UTC))
	want := TraceReport{Format: evidenceFormat, Verdict: VerdictLoss, Doubts: []string{"a doubt"}, Notes: []string{"a note"}, Rows: []RowReport{{
		Asked: "INC0010042", ID: "0123456789abcdef0123456789abcdef", Table: "incident", Alias: "tickets",
		State: Stale, Verdict: VerdictLoss, Explanation: "an explanation", Instance: &VersionReport{Stamp: &stamp, ModCount: new(int32(7))},
		Records: []RecordReport{{
			Topic: "incidents", Partition: new(int32(2)), Deleted: true, VersionReport: VersionReport{Stamp: new(stamp - 60), ModCount: new(int32(6))},
		}},
	}}}
	golden, err := os.ReadFile("testdata/trace-v1.json")
	require.NoError(t, err)
	var got TraceReport
	require.NoError(t, json.Unmarshal(golden, &got))
	assert.Equal(t, want, got)
}
