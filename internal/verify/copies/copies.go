// Package copies shows that the records of a replication's source are in its destination.
//
// A comparison reads the window from each source, gives a running replication a moment to commit what was found there, and
// then reads each destination. Only an entry is kept of a record. A sorter brings the entries that could stand for each other
// together, on disk if they are many, and a matcher gives each source record a copy of its own. The group's commits then say
// whether a record without one is lost, or has yet to be copied.
package copies

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/replicate"
	"github.com/snconnect/snconnect/internal/verify"
	"github.com/snconnect/snconnect/internal/version"
)

const (
	// DefaultWindow leaves time to read its oldest records before Hermes removes them.
	DefaultWindow = 24 * time.Hour
	// atOnce is how many replications are compared at a time.
	atOnce = 4
)

// Options say what to compare.
type Options struct {
	// Since is inclusive and Before exclusive. Without Before the window has no end, so it also has records whose clock is ahead.
	Since  time.Time
	Before *time.Time
	// Wait is how long a replication gets to catch up; nil is a few seconds, renewed while it does.
	Wait     *time.Duration
	Progress verify.Progress
}

func (o *Options) contains(stamp time.Time) bool {
	return !stamp.Before(o.Since) && (o.Before == nil || stamp.Before(*o.Before))
}

// Run compares the chosen replications. Whatever keeps it from doing so is among the report's doubts.
func Run(ctx context.Context, file *replicate.File, chosen Choice, options Options) *Report {
	report := &Report{
		Format: evidenceFormat, Version: version.Version, Started: time.Now().UTC(), File: file.Path, Since: options.Since.UTC(),
		Replications: make([]ReplicationReport, len(chosen.Compared)), Inactive: []string{}, Doubts: []string{}, Notes: []string{},
	}
	report.FileSHA256, _ = pipeline.SHA256Of(file.Path) // It has just been read.
	if options.Before != nil {
		report.Until = new(options.Before.Add(-time.Millisecond).UTC())
	}
	for _, r := range chosen.Inactive {
		report.Inactive = append(report.Inactive, r.Name())
	}
	if report.Started.Sub(options.Since) > hermes.Retention {
		report.Notes = append(report.Notes, fmt.Sprintf("Hermes keeps records for %.0f hours, so it no longer holds the start of the window",
			hermes.Retention.Hours()))
	}

	routes := file.Routes(chosen.Compared)
	clusters, unreachable := connect(ctx, routes)
	defer clusters.close()
	report.Doubts = append(report.Doubts, unreachable...)
	if err := file.FindClones(clusters.localIDs(routes)); err != nil {
		report.Doubts = append(report.Doubts, err.Error())
	}

	step := options.Progress.Start("Records read", func() int { return 0 })
	var work errgroup.Group
	work.SetLimit(atOnce)
	for i, route := range routes {
		work.Go(func() error {
			c := &comparison{route: route, options: &options, began: report.Started, step: step, result: newResult(route.Replication)}
			c.run(ctx, clusters)
			report.Replications[i] = c.result.finish()
			return nil
		})
	}
	_ = work.Wait() // None returns an error.
	step.Finish()
	if ctx.Err() != nil {
		report.Replications, report.Doubts = []ReplicationReport{}, []string{"it was interrupted"}
	}
	report.finish()
	return report
}
