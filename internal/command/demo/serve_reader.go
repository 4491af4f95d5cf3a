package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/command/demo/shipped"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/live"
)

const (
	slowTable   = "cmdb_ci"
	deniedTable = "sc_task"
)

//go:embed estate.yaml
var estateYAML string

// estate is the tables of estate.yaml.
var estate = []struct {
	table            string
	rows             int
	changesPerSecond float64
}{
	{table, seededRows, 8},
	{"change_request", 300, 1.5},
	{deniedTable, 50, 0.1},
	{slowTable, 20_000, 0.5},
	{"sys_user", 200, 0.2},
}

// startEstate starts a reader of several changing tables, of which one is slow to backfill and one gets parked.
func (s *stage) startEstate(ctx context.Context) (stop func() error, err error) {
	s.instance.Define(fake.Table{Name: deniedTable, Parent: "task", NumberPrefix: "SCTASK"})
	// A price for each value makes the slow table slow, since it alone is read with all its fields.
	s.instance.Set(func(settings *fake.Settings) { settings.Latency.PerValue = 800 * time.Microsecond })
	for _, e := range estate {
		s.instance.Seed(e.table, fake.Seeding{Rows: e.rows})
	}
	stopReader, err := shipped.StartYAML("the reader", estateYAML, s.env)
	if err != nil {
		return nil, err
	}
	// A right that is missing at the start would end the pipeline instead.
	if err := awaitFollowing(ctx, deniedTable); err != nil {
		return nil, errors.Join(err, stopReader())
	}
	s.instance.SetAccess(deniedTable, func(access *fake.Access) { access.Denied = true })

	var churns []func()
	for _, e := range estate {
		churns = append(churns, s.instance.StartChurn(fake.TypicalChurn(e.table, e.changesPerSecond)))
	}
	return func() error {
		for _, stopChurn := range churns {
			stopChurn()
		}
		return stopReader()
	}, nil
}

func awaitFollowing(ctx context.Context, alias string) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	follows := func(t status.Table) bool { return t.Alias == alias && t.Phase == string(health.Following) }
	return shipped.Await(ctx, func() error {
		if !slices.ContainsFunc(live.Process.Report(ctx).Tables, follows) {
			return fmt.Errorf("%s has not been backfilled", alias)
		}
		return nil
	})
}
