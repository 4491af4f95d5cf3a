package live

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/status"
)

const (
	// An owner posts each table at least this often, and a post that has missed two more turns is stale.
	postInterval = 15 * time.Second
	staleAfter   = 3 * postInterval
	// atOnce is how many entries are read or written together. Reads of a Kafka topic then share their fetches.
	atOnce = 64
)

// Board is a cache that processes share, where each posts a status.Entry for every table that it reads.
type Board struct{ Cache checkpoint.Cache }

// Look replaces each table by what its owner has posted. One that has no owner keeps what it had, and gets a problem.
func (b Board) Look(ctx context.Context, tables []status.Table) {
	each(len(tables), func(i int) {
		table := &tables[i]
		entry, found, err := b.read(ctx, table.Checkpoint)
		switch {
		case err != nil:
			note(table, status.PartCheckpoint, WithoutURLSecrets("what its owner reports cannot be read: "+err.Error()), time.Time{})
		case !found:
			note(table, status.PartChanges, "no process has reported that it reads this table; "+findOwner, time.Time{})
		case entry.Released:
			note(table, status.PartChanges, fmt.Sprintf("no process reads it since %s let go of it; %s", entry.Table.Owner, findOwner), entry.At)
			// Its problems may be why it stopped.
			table.Problems = append(table.Problems, entry.Table.Problems...)
		default:
			show(table, entry)
		}
	})
}

const findOwner = "check that its shard, or a replica, is running and can reach the cache"

func show(table *status.Table, entry status.Entry) {
	posted := entry.Table
	posted.Stream, posted.Input, posted.Alias, posted.Checkpoint = table.Stream, table.Input, table.Alias, table.Checkpoint
	posted.Snapshots, posted.Problems = append([]status.Snapshot{}, posted.Snapshots...), append([]status.Problem{}, posted.Problems...)
	posted.ReportedAt = entry.At
	if age := time.Since(entry.At); age > staleAfter {
		posted.Stale, posted.RowsPerSecond = true, 0
		if posted.Phase != string(health.Paused) {
			posted.LagSeconds = tenths(posted.LagSeconds + age.Seconds())
		}
		note(&posted, status.PartChanges, fmt.Sprintf("its owner %s has stopped reporting, so this is only its last word; %s", posted.Owner, findOwner), entry.At)
	}
	*table = posted
}

func note(table *status.Table, part, message string, since time.Time) {
	table.Problems = append(table.Problems, status.Problem{Part: part, Message: message, Since: since})
}

func (b Board) read(ctx context.Context, checkpointKey string) (entry status.Entry, found bool, err error) {
	data, found, err := b.Cache.Get(ctx, checkpointKey+status.EntrySuffix)
	if err != nil {
		return entry, false, fmt.Errorf("%w; check that the cache named by checkpoint_cache is reachable", err)
	}
	if found {
		entry, err = status.DecodeEntry(data)
	}
	return entry, found, err
}

func (b Board) post(ctx context.Context, entry status.Entry) error {
	entry.At = time.Now().UTC().Truncate(time.Second)
	data, err := entry.Encode()
	if err != nil {
		return err
	}
	return b.Cache.Set(ctx, entry.Table.Checkpoint+status.EntrySuffix, data)
}

// release leaves an entry alone that the next owner has written. If that crosses this, its next post mends it.
func (b Board) release(ctx context.Context, table status.Table) error {
	entry, found, err := b.read(ctx, table.Checkpoint)
	if err != nil || !found || entry.Table.Owner != table.Owner {
		return err
	}
	return b.post(ctx, status.Entry{Table: table, Released: true})
}

func each(n int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait() // None fails.
}
