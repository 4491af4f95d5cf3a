package check

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/snconnect/snconnect/internal/checkpoints"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/cachetraits"
)

const durableCaches = "use bolt, redpanda or redis"

func (c *checker) cache(ctx context.Context, source *pipeline.Source) {
	label := source.CacheLabel
	cache, err := source.CacheComponent()
	traits := cachetraits.OfKind(cache.Name)
	switch {
	case err != nil:
		c.add(Failed, "cache", label, "%v", err)
		return
	case traits.Forgets && source.Reader.StopWhenCaughtUp:
		c.add(Warning, "cache", label, "a %s cache forgets, so an export that is interrupted starts again; to resume, %s", cache.Name, durableCaches)
		return
	case traits.Forgets:
		c.add(Failed, "cache", label, "a %s cache forgets every position at a restart, which repeats rows and loses deletes; %s", cache.Name, durableCaches)
		return
	case traits.Reach == cachetraits.OneProcess && source.Coordination != nil:
		c.add(Failed, "cache", label, "coordination needs a cache that every replica shares, and a bolt file belongs to one process; use redpanda or redis")
		return
	case traits.Tears:
		c.add(Failed, "cache", label, "a crash can leave the file cache's checkpoints torn, and a missing directory looks like a first run; %s", durableCaches)
		return
	case cache.Text("default_ttl") != "" && !traits.ZeroTTLIsForever:
		c.add(Warning, "cache", label, "with default_ttl, the checkpoint of a stopped pipeline expires and it starts as on a first run; remove it")
	}
	if path := source.UnmadeCacheFile(); path != "" {
		c.unmadeFile(label, path)
		return
	}
	opened, err := source.OpenCheckpoints(ctx)
	if errors.Is(err, pipeline.ErrReaderRunning) {
		c.add(Warning, "cache", label, "was not tried, because %v", err)
		return
	}
	if err == nil {
		defer opened.Close()
		err = opened.TryWriting(ctx)
	}
	if !c.verdict("cache", label, err, "%s can be written and read", cache.Name) {
		return
	}
	for _, table := range source.Reader.Tables {
		data, found, err := opened.Stored(ctx, &table)
		switch state := checkpoints.StateOf(source, &table, data, found); {
		case err != nil || !found:
			c.verdict("checkpoint", table.Alias, err, "there is none, so this will be a first run")
		case state.Problem != "":
			c.add(Failed, "checkpoint", table.Alias, "%s", state.Problem)
		default:
			c.add(OK, "checkpoint", table.Alias, "stands at %v", *state.Position)
		}
	}
}

func (c *checker) unmadeFile(label, path string) {
	directory := filepath.Dir(path)
	err := tryDirectory(directory)
	for errors.Is(err, os.ErrNotExist) && directory != filepath.Dir(directory) {
		directory = filepath.Dir(directory)
		err = tryDirectory(directory)
	}
	if err == nil && directory != filepath.Dir(path) {
		c.add(Warning, "cache", label, "the directory of %s does not exist and will be made; if it should be a volume, mount it first", path)
	} else {
		c.verdict("cache", label, err, "%s does not exist yet and can be made, so this will be a first run", path)
	}
}

func tryDirectory(path string) error {
	file, err := os.CreateTemp(path, ".snconnect-check-*")
	if err != nil {
		return fmt.Errorf("no file can be made in %s: %w; create or mount the directory, and let this user write to it", path, errors.Unwrap(err))
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}
