package tableinput

import (
	"context"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/coordination"
)

// ownTables returns the tables of this process's shard.
func ownTables(parsed *Input, log *service.Logger) []capture.TableConfig {
	shard, all := parsed.Shard, parsed.Reader.Tables
	own := slices.DeleteFunc(slices.Clone(all), func(table capture.TableConfig) bool { return !shard.Reads(&table) })
	switch {
	case len(own) == 0:
		log.Infof("Shard %d of %d has none of the %d tables, so it has nothing to do", shard.Index, shard.Count, len(all))
	case shard.Count > 1:
		log.Infof("Shard %d of %d reads %d of the %d tables: %s", shard.Index, shard.Count, len(own), len(all), strings.Join(aliasesOf(own), ", "))
	}
	return own
}

func aliasesOf(tables []capture.TableConfig) []string {
	aliases := make([]string, len(tables))
	for i := range tables {
		aliases[i] = tables[i].Alias
	}
	return aliases
}

func newGroup(parsed *Input, host string, res *service.Resources) (*coordination.Group, error) {
	if err := CheckShared(res, parsed.CacheLabel); err != nil {
		return nil, err
	}
	conf := *parsed.Coordination
	conf.Scope, conf.Aliases, conf.Log = parsed.Reader.CheckpointKey+"."+host, aliasesOf(parsed.Reader.Tables), res.Logger()
	return coordination.NewGroup(conf), nil
}

// groupAssigner makes a Group a capture.Assigner.
type groupAssigner struct{ group *coordination.Group }

func (a groupAssigner) Acquire(ctx context.Context, alias string) (capture.Lease, error) {
	lease, err := a.group.Acquire(ctx, alias)
	if err != nil {
		return nil, err
	}
	return lease, nil
}

// readInGroup leaves the group only once the reader has saved its checkpoints.
func readInGroup(ctx context.Context, reader *capture.Reader, group *coordination.Group) error {
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	membership, leave := context.WithCancel(context.WithoutCancel(ctx))
	refused := make(chan error, 1)
	go func() {
		defer stopReading()
		refused <- group.Run(membership)
	}()
	err := reader.Run(reading)
	leave()
	if refusal := <-refused; refusal != nil {
		return refusal
	}
	return err
}

// idleInput is a shard with no table.
type idleInput struct {
	finished bool
	leave    func()
}

func (idleInput) Connect(context.Context) error { return nil }

func (in idleInput) ReadBatch(ctx context.Context) (service.MessageBatch, service.AckFunc, error) {
	if in.finished {
		return nil, nil, service.ErrEndOfInput
	}
	<-ctx.Done()
	return nil, nil, ctx.Err()
}

func (in idleInput) Close(context.Context) error {
	in.leave()
	return nil
}
