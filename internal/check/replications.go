package check

import (
	"context"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/replicate"
)

// RunReplications checks the replication file at path, which load reads. It passes each finding to found as it is made.
func RunReplications(
	ctx context.Context, path string, load func() (*replicate.File, error), kafka KafkaSettings, found func(Finding),
) *Report {
	r := &Report{found: found}
	file, err := load()
	if !r.verdict("file", path, err, "lints") {
		return r
	}
	active := slices.DeleteFunc(file.Replications(), func(one *replicate.Replication) bool { return !one.Active })
	asked := &surveys{byID: map[*replicate.Endpoint]*survey{}}
	plans := map[*replicate.Replication]*replication{}
	for _, route := range file.Routes(active) {
		plans[route.Replication] = plan(r, route, asked)
	}
	asked.run(ctx)
	for _, s := range asked.all {
		r.endpoint(s)
	}
	localID := func(one *replicate.Replication) string {
		if !one.Active {
			return ""
		}
		return asked.byID[plans[one].route.Local()].clusterID
	}
	if err := file.FindClones(localID); err != nil {
		r.verdict("loop guard", path, err, "")
	}
	judge := &settingsJudge{kafka: kafka, verdicts: map[string]error{}}
	for _, one := range file.Replications() {
		switch {
		case one.Active:
			plans[one].check(ctx, judge)
		case one.Cluster.Active:
			r.add(OK, "inactive", one.Name(), "is switched off, so it is not checked")
		default:
			r.add(OK, "inactive", one.Name(), "its cluster is switched off, so it is not checked")
		}
	}
	if len(active) == 0 {
		r.add(Warning, "file", path, "no replication is active, so nothing would be copied; remove active: false from one")
	}
	return r
}

// replication is the check of an active one.
type replication struct {
	report        *Report
	route         replicate.Route
	input, output pipeline.Component
	from, to      string

	// groups has one for each of sources.
	sources      []*survey
	groups       []*groupSurvey
	writer       *survey
	destinations []*survey
}

// plan adds the replication's questions to the surveys.
func plan(report *Report, route replicate.Route, asked *surveys) *replication {
	r := &replication{report: report, route: route}
	r.input, r.output = route.Components()
	r.from, r.to = route.Topics()
	for i, endpoint := range route.Sources {
		s, g := asked.of(endpoint, r.from, true), &groupSurvey{group: route.Groups[i], topic: r.from}
		s.groups, r.groups, r.sources = append(s.groups, g), append(r.groups, g), append(r.sources, s)
	}
	r.writer = asked.of(route.Writer, r.to, true)
	for _, endpoint := range route.Destinations {
		r.destinations = append(r.destinations, asked.of(endpoint, r.to, false))
	}
	return r
}

func (r *replication) add(status Status, check, format string, args ...any) {
	r.report.add(status, check, r.route.Name(), format, args...)
}

func (r *replication) check(ctx context.Context, judge *settingsJudge) {
	r.settings(ctx, r.input, r.sources[0], judge)
	r.settings(ctx, r.output, r.writer, judge)
	source := r.source()
	r.group()
	r.destination(source)
}

// settings passes over an end whose connection is at fault, which has been reported once for all.
func (r *replication) settings(ctx context.Context, component pipeline.Component, endpoint *survey, judge *settingsJudge) {
	if endpoint.Err != nil {
		return
	}
	if err := judge.judge(ctx, component); err != nil {
		r.add(Failed, "settings", "%v", err)
	}
}

func (r *replication) source() sourceTopic {
	source, remedy := sourceTopic{name: r.from}, "create it, or correct topic"
	if r.route.Direction == replicate.FromServiceNow {
		source.short, remedy = r.route.ServiceNowTopic, "create it on the instance, or correct servicenow_topic"
	}
	var having, lacking []string
	for _, s := range r.sources {
		switch topic := s.topics[r.from]; {
		case s.err != nil:
			r.add(Failed, "source", "cannot be tried on %s; mend what fails for that above", s.Label)
		case topic.Err != nil:
			r.add(Failed, "source", "%s on %s: %v", r.from, s.Label, topic.Err)
		case topic.Absent:
			lacking = append(lacking, s.Label)
		default:
			having = append(having, s.Label)
			source.include(topic)
		}
	}
	if len(having) > 0 {
		r.add(OK, "source", "exists on %s, with %d partition(s)", strings.Join(having, " and "), source.partitions)
	}
	if len(lacking) == len(r.sources) {
		r.add(Failed, "source", "%s does not exist; %s", r.from, remedy)
	} else if len(lacking) > 0 {
		r.add(Warning, "source", "%s is not on %s; it is read from there once it appears", r.from, lacking[0])
	}
	return source
}

func (r *replication) group() {
	// Only the Hermes input stops at a gap unless it is told otherwise.
	onLoss := r.input.Text("on_data_loss")
	stops := strings.EqualFold(onLoss, "fail") || (onLoss == "" && r.input.Name == pipeline.HermesName)
	for i, g := range r.groups {
		switch s := r.sources[i]; {
		case s.err != nil:
		case g.err != nil:
			r.add(Failed, "group", "%s on %s: %v", g.group, s.Label, g.err)
		case g.expired() > 0 && stops:
			r.add(Failed, "group", "%s offset(s) have left %s before %s read them, which stops the replication; "+
				"to go on without them, set on_data_loss to continue", humanize.Comma(g.expired()), s.Label, g.group)
		case g.expired() > 0:
			r.add(Warning, "group", "%s offset(s) have left %s before %s read them, and will be passed over; "+
				"keep the replication running, or raise the topic's retention", humanize.Comma(g.expired()), s.Label, g.group)
		default:
			r.add(OK, "group", "%s is accepted", g.group)
		}
	}
}

func (r *replication) destination(source sourceTopic) {
	topic := r.writer.topics[r.to]
	switch {
	case r.writer.err != nil:
		r.add(Failed, "destination", "cannot be tried on %s; mend what fails for that above", r.writer.Label)
	case topic.Err != nil:
		r.add(Failed, "destination", "%s: %v", r.to, topic.Err)
	case topic.Absent:
		status, text := absentDestination(r.output)
		r.add(status, "destination", "%s %s", r.to, text)
	default:
		r.add(OK, "destination", "exists, with %d partition(s)", topic.Partitions)
	}
	f := fit{source: source, output: r.output, name: r.to, topic: topic, byKey: preserveNoPartitions}
	if r.report.fits(r.route.Name(), f, Failed); !topic.Exists() || f.tooFewPartitions() != "" {
		return
	}
	// Hermes' other cluster takes the writes after a failover.
	for _, s := range r.destinations {
		f.name, f.topic = r.to+" on "+s.Label, s.topics[r.to]
		if f.topic.Absent {
			r.add(Warning, "destination", "%s is not on %s, which a failover would write to; the instance should add it within ten minutes",
				r.to, s.Label)
		} else if text := f.tooFewPartitions(); text != "" && f.topic.Exists() {
			r.add(Warning, "partitions", "after a failover: %s", text)
		}
	}
}
