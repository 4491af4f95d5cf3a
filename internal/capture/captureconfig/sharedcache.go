package captureconfig

import (
	"context"
	"fmt"
	"path"
	"reflect"

	"github.com/redpanda-data/benthos/v4/public/service"
)

// These name caches by the package and type that implement them.
var (
	privateCaches = map[string]string{
		"boltcache.cache":        "bolt",
		"pure.memoryCache":       "memory",
		"pure.lruCacheAdapter":   "lru",
		"pure.ttlruCacheAdapter": "ttlru",
		"pure.noopCacheAdapter":  "noop",
	}
	// A directory or each level may be shared, which cannot be told from here.
	doubtfulCaches = map[string]string{"io.fileCache": "file", "pure.multilevelCache": "multilevel"}
)

// CheckShared refuses a cache that other replicas cannot see, and warns of one that they may not.
func CheckShared(res *service.Resources, label string) error {
	const why = "coordination needs a cache that every replica shares, or a table that moves starts again from start_from; use a redpanda or redis cache"
	var implementation string
	if err := res.AccessCache(context.Background(), label, func(cache service.Cache) { implementation = implementationOf(cache) }); err != nil {
		return fmt.Errorf("checkpoint_cache: %w", err)
	}
	if kind, found := privateCaches[implementation]; found {
		return fmt.Errorf("checkpoint_cache: %s is a %s cache, which belongs to one process; %s", label, kind, why)
	}
	if kind, found := doubtfulCaches[implementation]; found {
		res.Logger().Warnf("checkpoint_cache: %s is a %s cache, which other replicas may not see; %s", label, kind, why)
	}
	return nil
}

// implementationOf looks through Benthos' wrappers, which each hold the next in a field named c, because Benthos has no
// API for a resource's kind. Under a release that wraps otherwise, no cache is recognised and none is refused.
func implementationOf(cache service.Cache) (name string) {
	const deepest = 8
	value := reflect.ValueOf(cache)
	for range deepest {
		for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
			value = value.Elem()
		}
		if value.Kind() != reflect.Struct {
			break
		}
		name = path.Base(value.Type().PkgPath()) + "." + value.Type().Name()
		value = value.FieldByName("c")
	}
	return name
}
