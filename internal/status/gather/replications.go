package gather

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/snconnect/snconnect/internal/control"
	"github.com/snconnect/snconnect/internal/replicate"
	"github.com/snconnect/snconnect/internal/status"
)

// Replications is the file of `snconnect replicate`. It may be broken, since the process runs on after a bad edit.
type Replications struct {
	path   string
	client *control.Client
}

// NewReplications needs no network.
func NewReplications(path string) (*Replications, error) {
	client, err := control.NewClientAt(replicate.ListenerOf(path))
	return &Replications{path, client}, err
}

// Close has nothing to let go of.
func (*Replications) Close() {}

// Report fails when it cannot tell whether the file is being run, or if it is not and cannot be read either.
func (r *Replications) Report(ctx context.Context) (status.Report, error) {
	listed, fileErr := r.listed()
	report, absence := ask(ctx, r.client)
	if absence == nil && !r.isRunBy(report, listed) {
		absence = another(r.client, report, "it was started from "+report.Pipeline)
	}
	switch {
	case absence == nil:
		return report, nil
	case !errors.Is(absence, control.ErrNoProcess) && !errors.Is(absence, errAnotherPipeline):
		return report, absence
	case fileErr != nil:
		return report, fmt.Errorf("%w, and the file cannot be read: %w", absence, fileErr)
	}
	report = status.NewReport()
	report.Notes, report.Replications = []string{absence.Error()}, listed
	return report, nil
}

// listed describes the file's replications as they are without a process.
func (r *Replications) listed() ([]status.Replication, error) {
	file, err := replicate.Load(r.path)
	if err != nil {
		return nil, err
	}
	all := []status.Replication{}
	for _, rep := range file.Replications() {
		state := status.StateInactive
		if rep.Active {
			state = status.StateStopped
		}
		all = append(all, status.Replication{
			Name: rep.Name(), Ends: rep.Ends(), Active: rep.Active, State: state, MessagesPerMinute: []int64{}, BytesPerMinute: []int64{},
		})
	}
	return all, nil
}

// isRunBy goes by the replications where the process's file is on another machine.
func (r *Replications) isRunBy(report status.Report, listed []status.Replication) bool {
	if _, err := os.Stat(report.Pipeline); err == nil {
		return isSameFile(r.path, report.Pipeline) || hasSameContent(r.path, report.Pipeline)
	}
	return len(listed) == 0 || slices.ContainsFunc(report.Replications, func(running status.Replication) bool {
		return slices.ContainsFunc(listed, func(own status.Replication) bool { return own.Ends == running.Ends })
	})
}
