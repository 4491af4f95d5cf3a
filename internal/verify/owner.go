package verify

import (
	"context"
	"errors"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/wait"
)

// reportPatience outlasts the 15 s in which a table's owner stores its next status.Entry.
const reportPatience = 25 * time.Second

var (
	betweenEntryReads = wait.Backoff{First: 500 * time.Millisecond, Longest: 500 * time.Millisecond}
	errSameEntry      = errors.New("the owner has not reported again")
)

// livingOwner finds a reader whose checkpoint stands still, because it is parked or slow to poll. A process that
// was killed leaves its last report behind, so only a further one counts. It returns nil if there is none.
func livingOwner(ctx context.Context, cache checkpoint.Cache, checkpointKey string) (*status.Table, error) {
	first, err := readEntry(ctx, cache, checkpointKey)
	if err != nil || first == nil {
		return nil, err
	}
	deadline := time.Now().Add(min(reportPatience, reportPatience-time.Since(first.At)))
	var latest *status.Entry
	err = wait.Retry(ctx, betweenEntryReads, func() (err error) {
		if latest, err = readEntry(ctx, cache, checkpointKey); latest != nil && latest.At.Equal(first.At) {
			return errSameEntry
		}
		return err
	}, func(f wait.Failure) bool { return errors.Is(f.Err, errSameEntry) && time.Now().Before(deadline) })
	switch {
	case errors.Is(err, errSameEntry):
		return nil, ctx.Err()
	case err != nil || latest == nil:
		return nil, err
	}
	return &latest.Table, nil
}

// readEntry returns nil unless a process claims the table.
func readEntry(ctx context.Context, cache checkpoint.Cache, checkpointKey string) (*status.Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, checkpoint.CacheTimeout)
	defer cancel()
	data, _, err := cache.Get(ctx, checkpointKey+status.EntrySuffix)
	if entry, damage := status.DecodeEntry(data); err == nil && damage == nil && !entry.Released {
		return &entry, nil
	}
	return nil, err
}
