package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/components/boltcache"
	"github.com/snconnect/snconnect/internal/plugin/cachetraits"
	"github.com/snconnect/snconnect/internal/plugin/tableinput"
)

const cacheTimeout = 30 * time.Second

// ErrReaderRunning means that a reader is using the checkpoints.
var ErrReaderRunning = errors.New("a reader is running")

// Checkpoints is a source's open checkpoint cache.
type Checkpoints struct {
	checkpoint.Cache
	cachetraits.Traits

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
	_, err := tableinput.Cache(service.MockResources(), s.CacheLabel)
	return Component{}, err
}

// UnmadeCacheFile returns the path of a bolt cache that has no file yet, or "". Opening the cache would make one, which
// the reader's user might not be able to write.
func (s *Source) UnmadeCacheFile() string {
	c, err := s.CacheComponent()
	if err != nil || c.Name != "bolt" {
		return ""
	}
	if _, err := os.Stat(c.Text("path")); !errors.Is(err, os.ErrNotExist) {
		return ""
	}
	return c.Text("path")
}

// OpenCheckpoints returns ErrReaderRunning for a cache that only one process can have open.
func (s *Source) OpenCheckpoints(ctx context.Context) (*Checkpoints, error) {
	return s.openCheckpoints(ctx, func(document *yaml.Node) (*Route, error) { return start(document, io.Discard) })
}

func (s *Source) openCheckpoints(ctx context.Context, start func(*yaml.Node) (*Route, error)) (*Checkpoints, error) {
	c, err := s.CacheComponent()
	if err != nil {
		return nil, err
	}
	document := s.file.addResources(mapping("cache_resources", sequence(clone(c.node))), "cache")
	route, err := start(document)
	if err == nil {
		// The engine opens a resource at its first use.
		if err = route.resources.AccessCache(ctx, s.CacheLabel, func(service.Cache) {}); err != nil {
			route.Close()
		}
	}
	if errors.Is(err, boltcache.ErrHeldByAnotherProcess) {
		return nil, fmt.Errorf("%w: the file of the cache %s is held by another process", ErrReaderRunning, s.CacheLabel)
	}
	if err != nil {
		return nil, err
	}
	cache, err := tableinput.Cache(route.resources, s.CacheLabel)
	return &Checkpoints{Cache: cache, Traits: cachetraits.OfKind(c.Name), source: s, route: route}, err
}

// Close lets go of the cache.
func (c *Checkpoints) Close() { c.route.Close() }

// Store returns the store of a table's checkpoint.
func (c *Checkpoints) Store(table *capture.TableConfig) *checkpoint.Store {
	return checkpoint.NewStore(c, c.source.Reader.CheckpointKeyOf(table))
}

// Stored returns a table's checkpoint as it is stored, however damaged.
func (c *Checkpoints) Stored(ctx context.Context, table *capture.TableConfig) (data []byte, found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	if data, found, err = c.Get(ctx, c.source.Reader.CheckpointKeyOf(table)); err != nil {
		err = fmt.Errorf("cannot read the cache %s: %w", c.source.CacheLabel, err)
	}
	return data, found, err
}

// TryWriting stores a key that no reader uses, reads it back and removes it.
func (c *Checkpoints) TryWriting(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	key := c.source.Reader.CheckpointKey + ".check"
	accessErr := c.route.resources.AccessCache(ctx, c.source.CacheLabel, func(cache service.Cache) {
		if err = cache.Set(ctx, key, []byte("check"), nil); err == nil {
			_, err = cache.Get(ctx, key)
			_ = cache.Delete(ctx, key) // A reader never deletes, so it needs no right to.
		}
	})
	return errors.Join(accessErr, err)
}
