package copies

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/snconnect/snconnect/internal/replicate"
	"github.com/snconnect/snconnect/internal/verify"
)

const (
	evidenceFormat = 1
	// maxListed bounds the records that are named for a replication. The counts are always whole.
	maxListed = 10_000
)

// State says why a record was not found in the destination.
type State string

// The states. Only the first two are a loss.
const (
	// Missing is behind the group's commit, so the replication will not come back to it.
	Missing State = "missing"
	// Uncopied and Pending are beyond the commit. Only for Pending is anything reading in the group.
	Uncopied State = "not_copied"
	Pending  State = "pending"
	// Expired is older than what the destination keeps.
	Expired State = "expired"
	Unknown State = "unknown"
)

// States has the worst first.
var States = []State{Missing, Uncopied, Pending, Expired, Unknown}

// Report is the result, and as JSON the evidence.
type Report struct {
	Format       int                 `json:"format"`
	Version      string              `json:"snconnect_version"`
	Verdict      string              `json:"verdict"`
	Started      time.Time           `json:"started"`
	Finished     time.Time           `json:"finished"`
	File         string              `json:"file"`
	FileSHA256   string              `json:"file_sha256"`
	Since        time.Time           `json:"since"`
	Until        *time.Time          `json:"until"`
	Replications []ReplicationReport `json:"replications"`
	// Inactive names the replications that were left out for being so.
	Inactive []string `json:"inactive"`
	Doubts   []string `json:"doubts"`
	Notes    []string `json:"notes"`
}

// ReplicationReport is one replication's comparison.
type ReplicationReport struct {
	Name      string              `json:"name"`
	Cluster   string              `json:"cluster"`
	Direction replicate.Direction `json:"direction"`
	Verdict   string              `json:"verdict"`
	Counts    Counts              `json:"counts"`
	// Absent has the worst first, and then the sources' order.
	Absent []AbsentRecord `json:"absent"`
	// Unreached names its clusters that did not answer. The whole report's doubts say why.
	Unreached []string `json:"unreached,omitempty"`
	Doubts    []string `json:"doubts"`
	Notes     []string `json:"notes"`
}

// Counts are of the window's records.
type Counts struct {
	// Records should be in the destination. It is the sum of all the others but Looped and Dropped.
	Records int `json:"records"`
	Copied  int `json:"copied"`
	// Compacted are not there, but a later record of their key is.
	Compacted int `json:"compacted"`
	Missing   int `json:"missing"`
	Uncopied  int `json:"not_copied"`
	Pending   int `json:"pending"`
	Expired   int `json:"expired"`
	Unknown   int `json:"unknown"`
	// Looped came from the destination, so the loop guard skips them. Dropped are filtered out by the processors.
	Looped  int `json:"looped"`
	Dropped int `json:"dropped"`
}

// Of returns the count of a state.
func (c *Counts) Of(state State) *int {
	return [...]*int{&c.Missing, &c.Uncopied, &c.Pending, &c.Expired, &c.Unknown}[slices.Index(States, state)]
}

// AbsentRecord is a record as the source has it.
type AbsentRecord struct {
	State     State     `json:"state"`
	Cluster   string    `json:"cluster"`
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Timestamp time.Time `json:"timestamp"`
	// Key is nil if there is none, or if it is not text and BinaryKey has it. KeyCut means that it is only the beginning.
	Key       *string `json:"key"`
	BinaryKey []byte  `json:"key_base64,omitempty"`
	KeyCut    bool    `json:"key_cut,omitempty"`
}

func (r *Report) finish() {
	r.Finished, r.Verdict = time.Now().UTC(), verify.VerdictEqual
	hasVerdict := func(verdict string) bool {
		return slices.ContainsFunc(r.Replications, func(one ReplicationReport) bool { return one.Verdict == verdict })
	}
	sawRecord := slices.ContainsFunc(r.Replications, func(one ReplicationReport) bool { return one.Counts != Counts{} })
	switch {
	case hasVerdict(verify.VerdictLoss):
		r.Verdict = verify.VerdictLoss
	case hasVerdict(verify.VerdictUnknown) || len(r.Doubts) > 0:
		r.Verdict = verify.VerdictUnknown
	case len(r.Replications) == 0:
		r.Verdict, r.Doubts = verify.VerdictUnknown, []string{"no replication is active; --replication compares one all the same"}
	case !sawRecord:
		r.Verdict, r.Doubts = verify.VerdictUnknown, []string{"no source has a record in the window, so nothing was compared; give an earlier --since"}
	}
}

// result builds a ReplicationReport.
type result struct {
	ReplicationReport
	said map[string]bool
}

func newResult(r *replicate.Replication) *result {
	return &result{said: map[string]bool{}, ReplicationReport: ReplicationReport{
		Name: r.Name(), Cluster: r.Cluster.Name, Direction: r.Direction, Absent: []AbsentRecord{}, Doubts: []string{}, Notes: []string{},
	}}
}

func (r *result) doubt(format string, args ...any) {
	r.Doubts = append(r.Doubts, fmt.Sprintf(format, args...))
}

func (r *result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// noteOnce keeps only the first note on a subject.
func (r *result) noteOnce(subject, format string, args ...any) {
	if !r.said[subject] {
		r.said[subject] = true
		r.note(format, args...)
	}
}

// abandon drops the findings of a comparison that broke off, since records that it had not come to may have explained them.
func (r *result) abandon(err error) {
	r.Counts, r.Absent = Counts{Records: r.Counts.Records, Unknown: r.Counts.Records}, []AbsentRecord{}
	r.doubt("%v", err)
}

func (r *result) lacks(state State, e entry, from *log) {
	*r.Counts.Of(state)++
	record := AbsentRecord{
		State: state, Cluster: from.endpoint.Label, Topic: from.name, Partition: e.partition, Offset: e.offset,
		Timestamp: time.UnixMilli(e.sourceStamp).UTC(), KeyCut: len(e.key) > maxKeyBytes,
	}
	if key := e.key[:min(len(e.key), maxKeyBytes)]; !utf8.ValidString(key) {
		record.BinaryKey = []byte(key)
	} else if e.keyed {
		record.Key = &key
	}
	if r.Absent = append(r.Absent, record); len(r.Absent) == 2*maxListed {
		r.keepFirst()
	}
}

func (r *result) keepFirst() {
	slices.SortFunc(r.Absent, func(a, b AbsentRecord) int {
		return cmp.Or(cmp.Compare(slices.Index(States, a.State), slices.Index(States, b.State)),
			cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	r.Absent = r.Absent[:min(len(r.Absent), maxListed)]
}

func (r *result) finish() ReplicationReport {
	r.keepFirst()
	switch c := r.Counts; {
	case c.Missing+c.Uncopied > 0:
		r.Verdict = verify.VerdictLoss
	case c.Copied+c.Compacted < c.Records || len(r.Doubts)+len(r.Unreached) > 0:
		r.Verdict = verify.VerdictUnknown
	default:
		r.Verdict = verify.VerdictEqual
	}
	return r.ReplicationReport
}
