package captureconfig

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture"
)

// Cache returns the cache resource with the given label as a store for checkpoints.
func Cache(res *service.Resources, label string) (capture.Cache, error) {
	if !res.HasCache(label) {
		return nil, fmt.Errorf("checkpoint_cache: there is no cache resource labelled %q; add one under cache_resources, "+
			"such as `- {label: %s, bolt: {path: ./cursors.db}}`", label, label)
	}
	return resourceCache{res: res, label: label}, nil
}

type resourceCache struct {
	res   *service.Resources
	label string
}

func (c resourceCache) Get(ctx context.Context, key string) (value []byte, found bool, err error) {
	if accessErr := c.res.AccessCache(ctx, c.label, func(cache service.Cache) { value, err = cache.Get(ctx, key) }); accessErr != nil {
		return nil, false, accessErr
	}
	if errors.Is(err, service.ErrKeyNotFound) {
		return nil, false, nil
	}
	return value, err == nil, err
}

func (c resourceCache) Set(ctx context.Context, key string, value []byte) (err error) {
	accessErr := c.res.AccessCache(ctx, c.label, func(cache service.Cache) { err = cache.Set(ctx, key, value, forEver(cache)) })
	return errors.Join(accessErr, err)
}

// forEver overrides the redis cache's default_ttl, since a checkpoint that has expired looks like a first run. Other
// caches get no TTL, because some read zero as "at once".
func forEver(cache service.Cache) *time.Duration {
	if implementationOf(cache) == "rediscache.cache" {
		return new(time.Duration)
	}
	return nil
}
