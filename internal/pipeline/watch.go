package pipeline

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/plugin/cachetraits"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	// A reader saves after every poll. It is watched for that long and a little more, up to a limit.
	watchMargin, longestWatch = 3 * time.Second, 30 * time.Second
	watchInterval             = 250 * time.Millisecond
)

// Watch notices a reader by its writes, for caches that several processes can have open.
type Watch struct {
	checkpoints *Checkpoints
	seen        map[*capture.TableConfig][]byte
	// until is when a running reader would have written.
	until  time.Time
	needed bool
}

// Watch starts to watch the tables' checkpoints.
func (c *Checkpoints) Watch(ctx context.Context, tables []*capture.TableConfig) (*Watch, error) {
	w := &Watch{checkpoints: c, seen: map[*capture.TableConfig][]byte{}}
	var length time.Duration
	for _, table := range tables {
		data, _, err := c.Stored(ctx, table)
		if err != nil {
			return nil, err
		}
		w.seen[table] = data
		// Only an orderly stop writes Sent.
		if stored, err := checkpoint.Decode(data); err == nil && len(stored.Rows.Sent) == 0 && c.Reach != cachetraits.OneProcess {
			length = max(length, min(table.PollInterval+watchMargin, longestWatch))
		}
	}
	w.until, w.needed = time.Now().Add(length), length > 0
	return w, nil
}

// IsNeeded reports whether a reader may be at work on a checkpoint: there is one, and no orderly stop wrote it.
func (w *Watch) IsNeeded() bool { return w.needed }

// Wait returns ErrReaderRunning if a checkpoint has changed since the watch began, or does so before until.
func (w *Watch) Wait(ctx context.Context) error {
	for {
		last := time.Now().After(w.until)
		for table, before := range w.seen {
			now, _, err := w.checkpoints.Stored(ctx, table)
			if err != nil {
				return err
			}
			if !bytes.Equal(before, now) {
				return fmt.Errorf("%w: the checkpoint of %s is moving", ErrReaderRunning, table.Alias)
			}
		}
		if last {
			return nil
		}
		if err := wait.Sleep(ctx, watchInterval); err != nil {
			return err
		}
	}
}

// TakeOver makes this process the checkpoints' owner without moving them. A reader that was too quiet to be noticed
// then stops, and one that starts later changes them, which Wait reports.
func (w *Watch) TakeOver(ctx context.Context) error {
	if w.checkpoints.Reach == cachetraits.OneProcess {
		return nil
	}
	for table, data := range w.seen {
		stored, err := checkpoint.Decode(data)
		if err != nil {
			continue // No reader runs on one that is absent or damaged.
		}
		if err := w.checkpoints.Store(table).Replace(ctx, &stored); err != nil {
			return err
		}
		if w.seen[table], err = stored.Encode(); err != nil {
			return err
		}
	}
	return nil
}
