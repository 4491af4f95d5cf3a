package copies

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/replicate"
	"github.com/snconnect/snconnect/internal/verify"
)

// Users keep evidence and read it with their own scripts, so a field may be added but none renamed.
func TestEvidenceKeepsItsFormat(t *testing.T) {
	at := time.Date(2026, 3, 4, 15, 4, 5, 0, time.UTC)
	var absent []AbsentRecord
	for i, state := range States {
		absent = append(absent, AbsentRecord{
			State: state, Cluster: "Hermes cluster 1", Topic: "snc.acme.events", Partition: 3, Offset: int64(24 + i), Timestamp: at.Add(-time.Hour),
		})
	}
	absent[0].Key, absent[1].BinaryKey, absent[1].KeyCut, absent[2].Key = new("INC0010042"), []byte{0xff, 0}, true, new("")
	want := Report{
		Format: evidenceFormat, Version: "v1.2.3", Verdict: verify.VerdictLoss, Started: at, Finished: at.Add(time.Minute),
		File: "replications.yaml", FileSHA256: "e183f50fbbbf478d6eeb773c8bf81ed259ee3ce749c16e59f769009e9fed9c96",
		Since: at.Add(-2 * time.Hour), Until: new(at.Add(-time.Millisecond)),
		Replications: []ReplicationReport{{
			Name: "events [SN] -> events [prod]", Cluster: "prod", Direction: replicate.FromServiceNow, Verdict: verify.VerdictLoss,
			Counts: Counts{Records: 28, Copied: 7, Compacted: 6, Missing: 1, Uncopied: 2, Pending: 3, Expired: 4, Unknown: 5, Looped: 8, Dropped: 9},
			Absent: absent, Unreached: []string{"Hermes cluster 2"},
			Doubts: []string{"a doubt of the replication"}, Notes: []string{"a note on the replication"},
		}},
		Inactive: []string{"alerts [dr] -> alerts [SN]"}, Doubts: []string{"a doubt"}, Notes: []string{"a note"},
	}
	golden, err := os.ReadFile("testdata/evidence-v1.json")
	require.NoError(t, err)
	var got Report
	require.NoError(t, json.Unmarshal(golden, &got))
	assert.Equal(t, want, got)
}
