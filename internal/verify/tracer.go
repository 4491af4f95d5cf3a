package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture"
)

const hiddenExplanation = "hidden by an ACL: the instance counts it, but does not show it to the user, so it is not sent. " +
	"Grant the user a role that can read it, and resend it"

// tracer says where single rows are. It judges them with the parts that judge a whole table, so that the two agree.
type tracer struct {
	topics    *topicSet
	remarks   *remarks
	scanner   *scanner
	rechecker *rechecker
	ghosts    *ghostFinder
}

func newTracer(v *verifier) *tracer {
	scanner := &scanner{options: v.options, topics: v.topics, remarks: &v.remarks}
	return &tracer{
		topics: v.topics, remarks: &v.remarks, scanner: scanner,
		rechecker: &rechecker{options: v.options, topics: v.topics, scanner: scanner},
		ghosts:    &ghostFinder{options: v.options, names: v.topics.names, remarks: &v.remarks},
	}
}

func (r *RowReport) say(state State, verdict, format string, args ...any) {
	r.State, r.Verdict, r.Explanation = state, verdict, fmt.Sprintf(format, args...)
}

func (tr *tracer) follow(ctx context.Context, l lead) (RowReport, error) {
	t := l.table
	r := RowReport{ID: l.id, Records: []RecordReport{}}
	if !l.onlyAudited {
		r.Table, r.Alias = t.Table.Name, t.Table.Alias
	}
	if l.id == "" {
		r.say(HiddenByACL, VerdictEqual, hiddenExplanation)
		return r, nil
	}
	id := tr.topics.names.add(l.id)
	t.window, t.departed = capture.Rows{Since: tr.scanner.startOf(t), Whole: true}, map[rowID]bool{}
	if t.Table.Start.Now && t.window.Since == nil {
		t.window.Since = new(tr.readingOf(ctx, t).positionOr(t.began)) // Nothing has been sent, so no change has been met.
	}
	where, err := locate(ctx, t, tr.topics.names, []rowID{id})
	if err != nil {
		return r, err
	}
	if _, matches := where.matching[id]; matches {
		return r, tr.compare(ctx, t, id, &r)
	}
	return r, tr.explainAbsence(ctx, t, id, where, &r)
}

// explainAbsence is for a row that the table's query does not show.
func (tr *tracer) explainAbsence(ctx context.Context, t *comparedTable, id rowID, where whereabouts, r *RowReport) error {
	// went is when it did, if the reader is to notice that.
	went := noStamp
	switch exited, exists := where.outside[id]; {
	case exists:
		r.Instance = new(exited.report())
		r.say(OutsideFilter, VerdictEqual, "outside the filter: it does not match the query %s", t.Table.Filter)
		if where.reclassified[id] {
			r.say(OutsideFilter, VerdictEqual, "outside the filter: its class is no longer %s or a subclass of that", t.Table.Name)
		}
		if t.Table.DeleteOnFilterExit {
			went = exited.stamp
		}
	case where.unseen[id]:
		r.say(HiddenByACL, VerdictEqual, hiddenExplanation)
	case len(where.archived) > 0:
		r.say(Archived, VerdictEqual, "archived: it has been moved to %s", where.archived[strings.ToLower(r.ID)])
	default:
		at, isAudited, err := deletedAt(ctx, t, r.ID)
		if err != nil {
			return err
		}
		r.say(Deleted, VerdictEqual, "deleted: the table no longer has it, though the delete audit does not show it")
		if isAudited {
			r.say(Deleted, VerdictEqual, "deleted at %v", at)
		}
		if isAudited && t.Table.Deletes != capture.DeletesOff {
			went = at
		}
	}
	isGhost, err := tr.addLeftovers(ctx, t, id, r)
	if err != nil || !isGhost {
		return err
	}
	if went != noStamp {
		if why := tr.readingOf(ctx, t).awaitsRemoval(went, r.State == Deleted); why != "" {
			r.say(r.State, VerdictUnknown, "%s. That is not yet read: %s", r.Explanation, why)
			return nil
		}
	}
	r.say(r.State, VerdictLoss, "%s. Its record is a ghost, which verify --repair deletes", r.Explanation)
	return nil
}

// addLeftovers lists the records of a row that the pipeline no longer reads, and judges them.
func (tr *tracer) addLeftovers(ctx context.Context, t *comparedTable, id rowID, r *RowReport) (isGhost bool, err error) {
	for _, to := range tr.topics.holding(t) {
		if to.layout.byKey {
			tr.remarks.note("The records in %s hold no id, so those of a row that is no longer read cannot be found.", to.name)
		}
		if !to.hasRecordOf(t, id) {
			continue
		}
		r.Records = append(r.Records, to.reportOn(id))
		if e := to.entries.get(id); !e.is(deleted | maybeDeleted) {
			ghosts, err := tr.ghosts.among(ctx, to, to.ownersOf(e.owner), []rowID{id})
			if err != nil {
				return false, err
			}
			isGhost = isGhost || len(ghosts) > 0
		}
	}
	return isGhost, nil
}

// compare is for a row that matches the table's query.
func (tr *tracer) compare(ctx context.Context, t *comparedTable, id rowID, r *RowReport) error {
	batch, err := t.Lookup(ctx, capture.Rows{Whole: true}, []string{r.ID})
	if err != nil {
		return err
	}
	if len(batch.Events) == 0 {
		r.say(Unknown, VerdictUnknown, "it changed or went while it was being looked at, or it cannot be read whole; ask again")
		return nil
	}
	var newest row
	var expected []expectation
	err = tr.scanner.expect(ctx, t, batch, true, func(read row, wanted []expectation) {
		if r.Instance == nil || read.stamp > newest.stamp { // A view can have several rows with the id.
			newest, expected, r.Instance = read, wanted, new(read.report())
		}
	})
	if err != nil {
		return err
	}
	if len(expected) == 0 {
		r.say(Dropped, VerdictEqual, "dropped by a processor: the pipeline writes nothing for the row as it is now")
		_, err := tr.addLeftovers(ctx, t, id, r)
		return err
	}
	worst, err := tr.worstOf(ctx, t, expected)
	if err != nil {
		return err
	}
	for _, want := range expected {
		if want.topic != nil && want.topic.has(want.key) {
			r.Records = append(r.Records, want.topic.reportOn(want.key))
		}
	}
	tr.judge(ctx, t, worst, r)
	return nil
}

// worstOf returns the expectation that is least met, after a second look.
func (tr *tracer) worstOf(ctx context.Context, t *comparedTable, expected []expectation) (difference, error) {
	t.differences = slices.Clone(expected)
	dropResolved(t)
	err := tr.rechecker.recheck(ctx, []*comparedTable{t})
	worst := difference{row: expected[0].row}
	for _, d := range t.differences {
		if d.finding > worst.finding {
			worst = d
		}
	}
	return worst, err
}

func (tr *tracer) judge(ctx context.Context, t *comparedTable, d difference, r *RowReport) {
	const remedy = "snconnect resend --id sends it again, as verify --repair does"
	switch {
	case d.finding == equal:
		r.say(InTopic, VerdictEqual, "in the topic, at the version that the instance has")
	case d.finding == changing:
		r.say(NotYetRead, VerdictUnknown, "not yet read: it has only just changed")
	case d.finding == unknown:
		r.say(Unknown, VerdictUnknown, "it cannot be compared: it goes to no topic, or its record has no stamp or mod count that fits")
	case !t.inWindow(d.stamp):
		r.say(BeforeStartFrom, VerdictEqual, "before start_from: the table is read from %v, so it is sent only when it next changes",
			*t.window.Since)
	case d.topic == nil:
		r.say(Missing, VerdictLoss, "missing: the pipeline fails it, so it does not reach its topic")
	case d.finding == stale && d.topic.entries.get(d.key).version() == d.version:
		r.say(Stale, VerdictLoss, "stale: its record has the same version but other values, which no reader can notice. %s", remedy)
	default:
		switch why := tr.readingOf(ctx, t).awaitsRow(d.stamp); {
		case why != "":
			r.say(NotYetRead, VerdictUnknown, "not yet read: %s", why)
		case d.finding == missing:
			r.say(Missing, VerdictLoss, "missing: it should have been sent, but %s does not have it. %s", d.topic.name, remedy)
		default:
			r.say(Stale, VerdictLoss, "stale: %s has another version than the instance. %s", d.topic.name, remedy)
		}
	}
}

// readingOf only notes a checkpoint that cannot be read, since the rest of the answer stands without it.
func (tr *tracer) readingOf(ctx context.Context, t *comparedTable) reading {
	stored, known, err := t.source.PeekCheckpoint(ctx, t.Table)
	if err != nil {
		tr.remarks.note("How far %s has been read is not known: %v", t.Table.Alias, err)
	}
	hasRecords := slices.ContainsFunc(tr.topics.holding(t), func(to *topic) bool { return to.entries.len > 0 })
	return reading{table: t, checkpoint: stored, notStarted: stored == nil && (known || !hasRecords)}
}
