// Package verify compares an instance's tables with the topics that a pipeline writes.
//
// A verifier notes what has just changed, and has a topicSet read the topics into memory. A scanner passes every row through
// a rehearsal of the pipeline to find the record that should hold it, and a ghostFinder judges the records that are left.
// A rechecker looks at each difference a second time before it counts, and a repairer can then have it sent again.
//
// Trace is for single rows: a rowSearch finds which they are, and a tracer puts each through the same parts.
package verify

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/snconnect/snconnect/internal/control"
	"github.com/snconnect/snconnect/internal/fatal"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// GhostPolicy says which records of rows that have gone are a loss.
type GhostPolicy string

// The policies. AutoGhosts are those that the pipeline should have deleted.
const (
	AutoGhosts GhostPolicy = "auto"
	AllGhosts  GhostPolicy = "all"
	NoGhosts   GhostPolicy = "none"
)

// Options say what to compare.
type Options struct {
	// Aliases choose tables; none means all.
	Aliases []string
	// Since is inclusive and Before exclusive; nil when not given.
	Since, Before *servicenow.Stamp
	// Content compares values as well as versions.
	Content bool
	Ghosts  GhostPolicy
	// Dump is a file to compare with instead of the topics, or - for standard input.
	Dump string
	// Wait is how long a running reader gets to deliver; nil leaves that to the poll intervals.
	Wait *time.Duration
	// Repair, if set, is asked whether to send what differs again.
	Repair func(found *Report, plan []PlannedRepair) bool
	// OnlyLive leaves every repair to a reader, even where none seems to be running.
	OnlyLive bool

	// Log gets the warnings of the reader and of the pipeline's components.
	Log      io.Writer
	Progress Progress
}

// Progress is told how far a run has come.
type Progress interface {
	// Start begins a step. total gives an estimate, or no more than 0, and may cost a request.
	Start(title string, total func() int) Step
	// AwaitingReader says that the run pauses for so many changes to arrive.
	AwaitingReader(changes int)
	// AwaitingDeletes says that a reader holds back some of a repair's deletes.
	AwaitingDeletes(control.Progress)
}

// Step is one long part of a run. Add is called concurrently.
type Step interface {
	Add(done int)
	Finish()
}

// UsageError is a mistake in what was asked, as opposed to a failure to find out.
type UsageError struct{ error }

// Run always returns a report. After an error its verdict is VerdictUnknown, with the error as a doubt.
func Run(ctx context.Context, file *pipeline.File, options Options) (*Report, error) {
	v := newVerifier(file, &options)
	defer v.close()
	err := orInterrupted(ctx, v.run(ctx))
	return v.report(err), err
}

func orInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.Join(errors.New("it was interrupted"), fatal.Err())
	}
	return err
}
