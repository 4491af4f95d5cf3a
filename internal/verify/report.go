package verify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	evidenceFormat = 1
	// maxListed bounds each list of ids in the evidence. The counts are always whole.
	maxListed = 10_000
)

// The verdicts.
const VerdictEqual, VerdictLoss, VerdictUnknown = "equal", "loss", "could_not_tell"

// Report is the result, and as JSON the evidence.
type Report struct {
	Format         int           `json:"format"`
	Version        string        `json:"snconnect_version"`
	Verdict        string        `json:"verdict"`
	Started        time.Time     `json:"started"`
	Finished       time.Time     `json:"finished"`
	Pipeline       string        `json:"pipeline"`
	PipelineSHA256 string        `json:"pipeline_sha256"`
	Dump           string        `json:"dump,omitempty"`
	DumpSHA256     string        `json:"dump_sha256,omitempty"`
	Content        bool          `json:"content"`
	Ghosts         GhostPolicy   `json:"ghosts"`
	Tables         []TableReport `json:"tables"`
	Topics         []TopicReport `json:"topics"`
	Repair         *RepairReport `json:"repair,omitempty"`
	// Unrepaired are the aliases of the tables whose repair could not be made or finished. The notes say why.
	Unrepaired []string `json:"unrepaired,omitempty"`
	Doubts     []string `json:"doubts"`
	Notes      []string `json:"notes"`
}

// TableReport is one table's comparison. Its lists hold ids.
type TableReport struct {
	Instance       string            `json:"instance"`
	Table          string            `json:"table"`
	Alias          string            `json:"alias"`
	Query          string            `json:"query"`
	Since          *servicenow.Stamp `json:"since"`
	Until          *servicenow.Stamp `json:"until"`
	Topics         []string          `json:"topics"`
	Counts         Counts            `json:"counts"`
	InstanceSHA256 string            `json:"instance_sha256"`
	TopicSHA256    string            `json:"topic_sha256"`
	Missing        []string          `json:"missing"`
	Stale          []string          `json:"stale"`
	Ghost          []string          `json:"ghost"`
	Unknown        []string          `json:"unknown"`
	Changing       []string          `json:"changing"`
	Archived       []string          `json:"archived"`
}

// Counts are of rows, except that Ghost and LeftBehind are of records.
type Counts struct {
	Rows       int `json:"rows"`
	Equal      int `json:"equal"`
	Missing    int `json:"missing"`
	Stale      int `json:"stale"`
	Ghost      int `json:"ghost"`
	Unknown    int `json:"unknown"`
	Changing   int `json:"changing"`
	Dropped    int `json:"dropped"`
	LeftBehind int `json:"left_behind"`
	Archived   int `json:"archived"`
	// Hidden rows are not among Rows. Changes during the scan can make it too low, and it is 0 if they could not be counted.
	Hidden int `json:"hidden"`
}

// TopicReport says what was read of a topic or a dump.
type TopicReport struct {
	Name       string          `json:"name"`
	Brokers    string          `json:"brokers,omitempty"`
	Records    int             `json:"records"`
	Unreadable int             `json:"unreadable"`
	EndOffsets map[int32]int64 `json:"end_offsets,omitempty"`
}

// RepairReport says what a repair sent.
type RepairReport struct {
	RowsSent    int `json:"rows_sent"`
	DeletesSent int `json:"deletes_sent"`
	// Resends are the ids of the requests that readers were handed.
	Resends []string `json:"resends,omitempty"`
	// Found is the comparison before the repair.
	Found []TableReport `json:"found"`
}

// fill adds the comparison and its verdict.
func (r *Report) fill(tables []*comparedTable, topics *topicSet, said *remarks) {
	lost := 0
	for _, t := range tables {
		result := reportTable(t, topics.holding(t), topics.names)
		r.Tables = append(r.Tables, result)
		said.onTable(t, result.Counts, r.Repair != nil)
		lost += result.Counts.Missing + result.Counts.Stale + result.Counts.Ghost
	}
	for _, t := range topics.all {
		result := TopicReport{Name: t.name, Records: t.records, Unreadable: t.unreadable}
		if !t.isDump() {
			result.Brokers, result.EndOffsets = t.reader.cluster.Seeds, t.reader.next
		}
		r.Topics = append(r.Topics, result)
		said.onTopic(t, lost > 0)
	}
	switch {
	case lost > 0:
		r.Verdict = VerdictLoss
	case len(said.doubts) == 0:
		r.Verdict = VerdictEqual
	}
}

func reportTable(t *comparedTable, topics []*topic, names idTexts) TableReport {
	r := TableReport{
		Instance: t.host(), Table: t.Table.Name, Alias: t.Table.Alias, Query: t.Table.Filter.String(), Since: t.window.Since, Topics: []string{},
		Counts:  Counts{Rows: len(t.rows) + t.dropped, Dropped: t.dropped, LeftBehind: t.leftBehind, Hidden: max(0, t.hidden)},
		Missing: []string{}, Stale: []string{}, Ghost: []string{}, Unknown: []string{}, Changing: []string{}, Archived: []string{},
	}
	slices.SortFunc(t.archived, names.compare)
	t.archived = slices.Compact(t.archived)
	r.Counts.Archived = len(t.archived)
	for _, id := range t.archived[:min(len(t.archived), maxListed)] {
		r.Archived = append(r.Archived, names.text(id))
	}
	if t.window.Before != nil {
		r.Until = new(*t.window.Before - 1)
	}
	for _, to := range topics {
		r.Topics = append(r.Topics, to.name)
	}
	// A row that differs in several topics counts once, by its worst.
	slices.SortFunc(t.differences, func(a, b difference) int {
		return cmp.Or(names.compare(a.id, b.id), cmp.Compare(b.finding, a.finding))
	})
	slices.SortFunc(t.rows, func(a, b row) int { return cmp.Or(names.compare(a.id, b.id), cmp.Compare(a.stamp, b.stamp)) })
	lists := map[finding]*[]string{missing: &r.Missing, stale: &r.Stale, ghost: &r.Ghost, unknown: &r.Unknown, changing: &r.Changing}
	tallies := map[finding]*int{missing: &r.Counts.Missing, stale: &r.Counts.Stale, ghost: &r.Counts.Ghost, unknown: &r.Counts.Unknown, changing: &r.Counts.Changing}

	instance, topic := sha256.New(), sha256.New()
	line := func(to io.Writer, id rowID, state version) {
		_, _ = io.WriteString(to, names.text(id)+"\t"+state.stampText()+"\t"+state.modText()+"\n")
	}
	both := io.MultiWriter(instance, topic)
	for rows, differences := t.rows, t.differences; len(rows)+len(differences) > 0; {
		if len(differences) == 0 || (len(rows) > 0 && names.compare(rows[0].id, differences[0].id) < 0) {
			r.Counts.Equal++
			line(both, rows[0].id, rows[0].version)
			rows = rows[1:]
			continue
		}
		d := differences[0]
		if *tallies[d.finding]++; len(*lists[d.finding]) < maxListed {
			*lists[d.finding] = append(*lists[d.finding], names.text(d.id))
		}
		for ; len(rows) > 0 && rows[0].id == d.id; rows = rows[1:] {
			if d.finding != changing {
				line(instance, d.id, rows[0].version)
			}
		}
		if d.topic != nil && d.finding != changing && d.finding != missing {
			line(topic, d.id, d.topic.entries.get(d.key).version())
		}
		for len(differences) > 0 && differences[0].id == d.id {
			differences = differences[1:]
		}
	}
	r.InstanceSHA256, r.TopicSHA256 = fmt.Sprintf("%x", instance.Sum(nil)), fmt.Sprintf("%x", topic.Sum(nil))
	return r
}
