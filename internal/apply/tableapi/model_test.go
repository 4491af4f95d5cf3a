package tableapi_test

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
)

// modelRecord is what one key should hold.
type modelRecord struct {
	seq int // 0 when there is no record
	// unsure is set once a write was reported as unknown, after which either state is right.
	unsure bool
	// blocked is set once a message was nacked, after which others of its batch must be.
	blocked bool
}

func (s *simulation) check() {
	s.Logf("%+v ids ignored: %v, error output: %v, crashes: %v", s.conf, s.idsIgnored, s.ErrorOutput, s.Crashes)
	rows := map[string][]fake.Row{}
	for _, row := range s.In.Rows(simTable) {
		rows[row["u_key"]] = append(rows[row["u_key"]], row)
	}
	applied := s.checkOrder()

	model := map[string]*modelRecord{}
	for _, st := range s.steps {
		key := st.key
		if st.op == tableapi.Create {
			key = fmt.Sprint("new-", st.seq)
		}
		if model[key] == nil {
			model[key] = &modelRecord{}
		}
		s.checkStep(st, model[key], applied[st.seq])
	}
	for key, want := range model {
		require.LessOrEqual(s, len(rows[key]), 1, "%s was created twice", key)
		if !want.unsure {
			got := 0
			if len(rows[key]) == 1 {
				got, _ = strconv.Atoi(rows[key][0]["u_seq"])
			}
			require.Equal(s, want.seq, got, "the final state of %s", key)
		}
	}
}

// checkOrder requires that, between crashes, no message took effect after a later one of its key. It returns how often
// each took effect.
func (s *simulation) checkOrder() map[int]int {
	applied, latest := map[int]int{}, map[string]int{}
	for i, write := range s.In.Writes(simTable, "") {
		if slices.Contains(s.Crashes, i) {
			clear(latest)
		}
		if write.Operation == "delete" {
			continue
		}
		key := write.Values["u_key"]
		seq, err := strconv.Atoi(write.Values["u_seq"])
		require.NoError(s, err)
		require.GreaterOrEqual(s, seq, latest[key], "the order of %s", key)
		latest[key] = seq
		applied[seq]++
	}
	return applied
}

func (s *simulation) checkStep(st *step, record *modelRecord, applied int) {
	result := st.Result
	about := fmt.Sprintf("message %d, %s %s: %s: %v", st.seq, st.op, st.Message.Body, result.Outcome, result.Err)
	require.NotEmpty(s, result.Outcome, about)
	require.True(s, result.Done() || !s.ErrorOutput, "neither acknowledged nor reported: "+about)
	replayed := len(s.Crashes) > 0
	if st.note != "" && !replayed && !record.unsure {
		require.LessOrEqual(s, applied, 1, "a note was repeated: "+about)
	}

	updatesNothing := (st.op == tableapi.Patch || st.op == tableapi.Put) && record.seq == 0
	switch result.Outcome {
	case apply.Unknown:
		unsettleable := s.conf.OnAmbiguousCreate == tableapi.AmbiguousFail || (s.idsIgnored && s.conf.OnAmbiguousCreate == tableapi.AmbiguousDerivedID)
		require.True(s, unsettleable && (st.op == tableapi.Create || st.op == tableapi.Upsert), about)
		record.unsure = true
	case apply.Skipped:
		require.True(s, record.blocked, about)
		require.True(s, applied == 0 || replayed, about)
		record.unsure = record.unsure || replayed
	case apply.Rejected:
		missing := result.Class == apply.ClassNotFound && st.op != tableapi.Upsert && (updatesNothing || record.unsure || replayed)
		garbled := result.Class == apply.ClassRefused && st.refusal != "" // The refusal's words were lost.
		require.True(s, result.Class == st.refusal || garbled || missing, "a good message failed: "+about)
		require.True(s, applied == 0 || replayed, about)
		record.unsure = record.unsure || (replayed && !s.ErrorOutput)
	case apply.Deleted, apply.NotFound:
		require.Equal(s, tableapi.Delete, st.op, about)
		record.seq = 0
	default:
		require.NotZero(s, applied, "acknowledged but never written: "+about)
		require.True(s, !updatesNothing || record.unsure || replayed, about)
		if !updatesNothing {
			record.seq = st.seq
		}
	}
	record.blocked = record.blocked || !result.Done()
}
