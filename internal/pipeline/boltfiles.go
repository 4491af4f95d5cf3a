package pipeline

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/redpanda-data/benthos/v4/public/service"
	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/components/boltcache"
)

// startOnCopies gives the document's bolt caches copies of their files. It then works while a reader holds them, and
// does not keep one from starting. Without room for copies it opens the files themselves.
func startOnCopies(document *yaml.Node) (*Route, error) {
	if len(boltCaches(document)) == 0 {
		return start(document, io.Discard)
	}
	copied := clone(document)
	scratch, copyErr := copyBoltFiles(boltCaches(copied))
	if copyErr != nil {
		route, err := startWithBoltOpen(document, io.Discard)
		if err != nil {
			return nil, fmt.Errorf("%w. Nor can it be copied: %v", err, copyErr)
		}
		return route, nil
	}
	route, err := startWithBoltOpen(copied, io.Discard)
	if err != nil {
		_ = os.RemoveAll(scratch)
		return nil, fmt.Errorf("in the copy of a cache's file: %w", err)
	}
	route.scratch = scratch
	return route, nil
}

// copyBoltFiles points the caches at copies in a new directory.
func copyBoltFiles(caches []*yaml.Node) (scratch string, err error) {
	if scratch, err = os.MkdirTemp("", "snconnect-"); err != nil {
		return "", fmt.Errorf("%w; set TMPDIR to a directory that this user may write to", err)
	}
	for n, cache := range caches {
		path := filepath.Join(scratch, strconv.Itoa(n)+"-"+filepath.Base(text(cache, "bolt", "path")))
		if err := boltcache.Copy(text(cache, "bolt", "path"), path); err != nil {
			_ = os.RemoveAll(scratch)
			return "", err
		}
		set(child(cache, "bolt"), "path", scalar(path))
	}
	return scratch, nil
}

// startWithBoltOpen fails at once if a file is held. The engine would open it at the first message, and try for minutes.
func startWithBoltOpen(document *yaml.Node, log io.Writer) (*Route, error) {
	route, err := start(document, log)
	if err != nil {
		return nil, err
	}
	for _, cache := range boltCaches(document) {
		if err := route.resources.AccessCache(context.Background(), text(cache, "label"), func(service.Cache) {}); err != nil {
			route.Close()
			return nil, err
		}
	}
	return route, nil
}

func boltCaches(document *yaml.Node) (caches []*yaml.Node) {
	for _, cache := range items(child(document, "cache_resources")) {
		if child(cache, "bolt") != nil {
			caches = append(caches, cache)
		}
	}
	return caches
}
