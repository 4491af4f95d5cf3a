package copies

import (
	"slices"
	"strings"
)

// remarkOnLogs says what stood in the way at either end, and what may explain the findings.
func (c *comparison) remarkOnLogs() {
	r := c.result
	var sources []*log
	for _, s := range c.sources {
		sources = append(sources, &s.log)
		if s.groupErr != nil && r.Counts.Unknown > 0 {
			r.doubt("cannot tell how far the group %s has come in %v: %v", s.group, s, s.groupErr)
		}
		if gaps := s.gaps(); len(gaps) > 0 {
			r.doubt("%v no longer has %s, which the group %s had not come to", s, strings.Join(gaps, ", "), s.group)
		}
	}
	for _, l := range slices.Concat(sources, c.destinations) {
		if l.cluster == nil {
			r.Unreached = append(r.Unreached, l.endpoint.Label)
		} else if l.err != nil {
			r.doubt("cannot read %v: %v", l, l.err)
		}
	}
	if absent := absentAmong(sources); len(absent) == len(sources) {
		r.doubt("the source %s does not exist; create it, or correct the file", sources[0].name)
	} else if len(absent) > 0 {
		r.note("%v does not exist, so the other cluster has all the records", absent[0])
	}
	for _, d := range absentAmong(c.destinations) {
		r.note("%v does not exist", d)
	}
	if c.blocked != nil && r.Counts.Unknown > 0 {
		r.doubt("%v has an open transaction, which hides what follows it; run this again once it has ended", c.blocked)
	}
	if c.route.StartsAtEnd() && len(r.Absent) > 0 {
		r.note("with start_offset: latest, what was there before the replication first ran is never copied; give --since that time")
	}
	if r.Counts.Missing > 0 {
		c.explainMissing()
	}
}

func absentAmong(logs []*log) []*log {
	return slices.DeleteFunc(slices.Clone(logs), func(l *log) bool { return !l.topic.Absent })
}

func (c *comparison) explainMissing() {
	for _, d := range c.destinations {
		if d.isTrimmed() {
			c.result.note("records have been removed from the start of %v, and the missing ones may have been among them", d)
		}
		if d.topic.Exists() && !d.topic.Known && !d.endpoint.IsHermes {
			c.result.note("the settings of %v are hidden, so compaction would look like loss; grant this client DescribeConfigs", d)
		}
	}
}
