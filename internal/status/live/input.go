package live

import (
	"context"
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

	mu     sync.Mutex
	gauges map[string]*gauge // by alias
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
	for _, state := range in.Reader.Status() {
		if state.Phase != health.Standby {
			table := in.outline(state.Table)
			in.gaugeOf(table.Alias).fill(&table, state)
			tables = append(tables, table)
		}
	}
	return tables
}

// AllTables also has those of other replicas and shards, in the order of the config.
func (in *Input) AllTables(context.Context) []status.Table {
	own := map[string]status.Table{}
	for _, table := range in.OwnTables() {
		own[table.Alias] = table
	}
	tables := make([]status.Table, len(in.Config.Tables))
	for i := range tables {
		table, isOwn := own[in.Config.Tables[i].Alias]
		if !isOwn {
			table = in.outline(&in.Config.Tables[i])
		}
		tables[i] = table
	}
	return tables
}

func (in *Input) outline(conf *capture.TableConfig) status.Table {
	table := Outline(&in.Config, conf)
	table.Stream, table.Input = in.Stream, in.Label
	return table
}

// watch keeps the gauges measuring while nobody looks.
func (in *Input) watch() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		for in.OwnTables(); wait.Sleep(ctx, sampleInterval) == nil; {
			in.OwnTables()
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}
