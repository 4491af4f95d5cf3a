package copies

import (
	"math"
	"time"

	"github.com/snconnect/snconnect/internal/hermes"
)

// judge says what has become of each record of the window, once both ends have been read.
type judge struct {
	matcher *matcher
	sources []*source
	result  *result
	// unseen means that a part of the destination could not be read.
	unseen bool
	// keptSince is the stamp before which the destination's retention may have removed a copy.
	keptSince int64
}

func (c *comparison) newJudge() *judge {
	j := &judge{sources: c.sources, result: c.result, unseen: c.blocked != nil, keptSince: math.MinInt64}
	tombstonesSince := int64(math.MinInt64)
	for _, d := range c.destinations {
		j.unseen = j.unseen || !d.isKnown()
		retention := d.topic.Retention
		if !d.topic.Known && d.endpoint.IsHermes {
			retention = hermes.Retention
		}
		if retention > 0 && d.isTrimmed() {
			j.keptSince = max(j.keptSince, time.Now().Add(-retention).UnixMilli())
		}
		if d.topic.Compacted {
			tombstonesSince = max(tombstonesSince, time.Now().Add(-d.topic.TombstoneRetention).UnixMilli())
		}
	}
	j.matcher = newMatcher(tombstonesSince)
	return j
}

func (j *judge) family(family []entry) {
	sources, outcomes := j.matcher.match(family)
	for i, e := range sources {
		switch s := j.sources[e.side]; {
		case e.role != wanted:
		case outcomes[i] == held:
			j.result.Counts.Copied++
		case outcomes[i] == replaced, outcomes[i] == overtaken && s.hasPassed(e):
			j.result.Counts.Compacted++
		default:
			j.result.lacks(j.stateOf(e, outcomes[i], s), e, &s.log)
		}
	}
}

func (j *judge) stateOf(e entry, found outcome, s *source) State {
	switch {
	case found == contested:
		j.result.noteOnce("contested", "copies have the time of writing, so identical records inside and outside the window cannot be "+
			"told apart; a window that has them all can")
		return Unknown
	case j.unseen || s.groupErr != nil:
		return Unknown
	case !s.hasPassed(e) && s.running:
		return Pending
	case !s.hasPassed(e):
		return Uncopied
	case found == erased || e.sourceStamp < j.keptSince:
		return Expired
	}
	return Missing
}
