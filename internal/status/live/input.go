package live

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/wait"
)

const sampleInterval = time.Second

// Input is a running reader. Set its fields before it joins.
type Input struct {
	Stream, Label string
	// Config has every table, whichever process reads it.
	Config capture.Config
	// Reader is nil for a shard that has no table.
	Reader *capture.Reader
	// HasBoard reports whether other processes can read the cache. A lone reader posts too, or a repair could not tell
	// it from a stopped one while it is parked.
	HasBoard func() bool
	Shard    Shard

	look struct {
		sync.Mutex
		at     time.Time
		tables []status.Table
	}
	mu     sync.Mutex
	gauges map[string]*gauge // by alias
}

// Shard is this process's share of the tables.
type Shard interface {
	Reads(*capture.TableConfig) bool
	// NameOf names a table's shard, if there are shards.
	NameOf(*capture.TableConfig) string
}

// Count notes a batch that has been handed to the pipeline.
func (in *Input) Count(batch *emit.Batch) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.gaugeOf(batch.Table.Alias).rows += int64(len(batch.Events))
}

func (in *Input) gaugeOf(alias string) *gauge {
	if in.gauges == nil {
		in.gauges = map[string]*gauge{}
	}
	if in.gauges[alias] == nil {
		in.gauges[alias] = &gauge{}
	}
	return in.gauges[alias]
}

// OwnTables describes the tables that this process reads.
func (in *Input) OwnTables() (tables []status.Table) {
	if in.Reader == nil {
		return nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	states := in.Reader.Status()
	tables = make([]status.Table, 0, len(states))
	for _, state := range states {
		if state.Phase != health.Standby {
			table := in.outline(state.Table)
			in.gaugeOf(table.Alias).fill(&table, state)
			tables = append(tables, table)
		}
	}
	return tables
}

// AllTables also has those of other replicas and shards, in the order of the config.
func (in *Input) AllTables(ctx context.Context) []status.Table {
	own := in.OwnTables()
	if len(own) == len(in.Config.Tables) {
		return own
	}
	known := map[string]status.Table{}
	for _, table := range own {
		known[table.Alias] = table
	}
	var others []status.Table
	for i := range in.Config.Tables {
		if _, isOwn := known[in.Config.Tables[i].Alias]; !isOwn {
			others = append(others, in.outline(&in.Config.Tables[i]))
		}
	}
	for _, table := range in.lookUp(ctx, others) {
		known[table.Alias] = table
	}
	tables := make([]status.Table, len(in.Config.Tables))
	for i := range tables {
		tables[i] = known[in.Config.Tables[i].Alias]
	}
	return tables
}

// lookUp reuses a recent look at the board, so that callers cannot keep the cache busy.
func (in *Input) lookUp(ctx context.Context, others []status.Table) []status.Table {
	if len(others) == 0 || !in.HasBoard() {
		return others
	}
	in.look.Lock()
	defer in.look.Unlock()
	sameTable := func(a, b status.Table) bool { return a.Alias == b.Alias }
	if time.Since(in.look.at) >= sampleInterval || !slices.EqualFunc(others, in.look.tables, sameTable) {
		// The result also serves other callers, so it goes on if this one leaves.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), boardTimeout)
		defer cancel()
		Board{in.Config.Cache}.Look(ctx, others)
		in.look.tables, in.look.at = others, time.Now()
	}
	return in.look.tables
}

func (in *Input) outline(conf *capture.TableConfig) status.Table {
	table := Outline(&in.Config, conf)
	table.Stream, table.Input, table.Owner = in.Stream, in.Label, in.Shard.NameOf(conf)
	return table
}

// watch keeps the gauges measuring while nobody looks, and the board current.
func (in *Input) watch() (stop func()) {
	if in.Reader == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		poster := &poster{board: Board{in.Config.Cache}, posted: map[string]post{}}
		for ctx.Err() == nil {
			in.readResends(ctx)
			if tables := in.OwnTables(); in.HasBoard() {
				poster.update(ctx, tables)
			}
			_ = wait.Sleep(ctx, sampleInterval)
		}
		poster.update(context.Background(), nil)
	})
	return func() {
		cancel()
		watching.Wait()
	}
}
