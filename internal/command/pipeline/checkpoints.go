package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/captureconfig"
	"github.com/snconnect/snconnect/internal/components/boltcache"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	// A reader saves after every poll. It is watched for that long and a little more, up to a limit.
	watchMargin, longestWatch = 3 * time.Second, 30 * time.Second
	watchInterval             = 250 * time.Millisecond
	cacheTimeout              = 30 * time.Second
)

// ErrReaderRunning means that a reader is using the checkpoints.
var ErrReaderRunning = errors.New("a reader is running")

// ForgetfulCaches keep nothing across a restart.
var ForgetfulCaches = []string{"memory", "lru", "ttlru", "noop"}

// Checkpoints is a source's open checkpoint cache.
type Checkpoints struct {
	capture.Cache
	// Type is the cache's, such as bolt.
	Type string

	source *Source
	route  *Route
}

// CacheComponent returns the cache that checkpoint_cache names.
func (s *Source) CacheComponent() (Component, error) {
	for _, c := range s.file.Components("cache") {
		if c.Label == s.CacheLabel {
			return c, nil
		}
	}
	_, err := captureconfig.Cache(service.MockResources(), s.CacheLabel)
	return Component{}, err
}

// OpenCheckpoints returns ErrReaderRunning for a cache that only one process can have open.
func (s *Source) OpenCheckpoints(ctx context.Context) (*Checkpoints, error) {
	c, err := s.CacheComponent()
	if err != nil {
		return nil, err
	}
	document := s.file.addResources(mapping("cache_resources", sequence(clone(c.node))), "cache")
	route, err := start(document, io.Discard)
	if err == nil {
		// The engine opens a resource at its first use.
		if err = route.resources.AccessCache(ctx, s.CacheLabel, func(service.Cache) {}); err != nil {
			route.Close()
		}
	}
	// It does not wrap every error.
	if err != nil && strings.Contains(err.Error(), boltcache.ErrHeldByAnotherProcess.Error()) {
		return nil, fmt.Errorf("%w: the file of the cache %s is held by another process", ErrReaderRunning, s.CacheLabel)
	}
	if err != nil {
		return nil, err
	}
	cache, err := captureconfig.Cache(route.resources, s.CacheLabel)
	return &Checkpoints{Cache: cache, Type: c.Name, source: s, route: route}, err
}

// Close lets go of the cache.
func (c *Checkpoints) Close() { c.route.Close() }

// Key returns the key of a table's checkpoint.
func (c *Checkpoints) Key(table *capture.TableConfig) string {
	return c.source.Reader.CheckpointKeyOf(table)
}

// Stored returns a table's checkpoint as it is stored, however damaged.
func (c *Checkpoints) Stored(ctx context.Context, table *capture.TableConfig) (data []byte, found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	if data, found, err = c.Get(ctx, c.Key(table)); err != nil {
		err = fmt.Errorf("cannot read the cache %s: %w", c.source.CacheLabel, err)
	}
	return data, found, err
}

// Watch notices a reader by its writes, for caches that several processes can have open.
type Watch struct {
	checkpoints *Checkpoints
	seen        map[*capture.TableConfig][]byte
	// Until is when a running reader would have written.
	Until time.Time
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
		if stored, err := capture.DecodeCheckpoint(data); err == nil && len(stored.Rows.Sent) == 0 && c.Type != "bolt" {
			length = max(length, min(table.PollInterval+watchMargin, longestWatch))
		}
	}
	w.Until = time.Now().Add(length)
	return w, nil
}

// Wait returns ErrReaderRunning if a checkpoint has changed since the watch began, or does so before Until.
func (w *Watch) Wait(ctx context.Context) error {
	for {
		last := time.Now().After(w.Until)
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
		if err := servicenow.Sleep(ctx, watchInterval); err != nil {
			return err
		}
	}
}

// TakeOver makes this process the checkpoints' owner without moving them. A reader that was too quiet to be noticed
// then stops, and one that starts later changes them, which Wait reports.
func (w *Watch) TakeOver(ctx context.Context) error {
	if slices.Contains(ForgetfulCaches, w.checkpoints.Type) || w.checkpoints.Type == "bolt" {
		return nil
	}
	for table, data := range w.seen {
		stored, err := capture.DecodeCheckpoint(data)
		if err != nil {
			continue // No reader runs on one that is absent or damaged.
		}
		stored.Owner = stored.Owner.Succeed()
		if err := capture.StoreCheckpoint(ctx, w.checkpoints, w.checkpoints.Key(table), stored); err != nil {
			return err
		}
		if w.seen[table], err = stored.Encode(); err != nil {
			return err
		}
	}
	return nil
}
