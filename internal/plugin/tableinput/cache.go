package tableinput

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/plugin/cachetraits"
	"github.com/snconnect/snconnect/internal/wait"
)

// Cache returns the cache resource with the given label as a store for checkpoints.
func Cache(res *service.Resources, label string) (checkpoint.Cache, error) {
	if !res.HasCache(label) {
		return nil, fmt.Errorf("checkpoint_cache: there is no cache resource labelled %q; add one under cache_resources, "+
			"such as `- {label: %s, bolt: {path: ./cursors.db}}`", label, label)
	}
	return &resourceCache{res: res, label: label}, nil
}

type resourceCache struct {
	res    *service.Resources
	label  string
	opened atomic.Bool
}

// opening makes first uses take turns. Benthos builds a cache at its first use, and two at once would build two.
var opening wait.Lock

func (c *resourceCache) access(ctx context.Context, use func(service.Cache)) error {
	if !c.opened.Load() {
		if err := c.open(ctx); err != nil {
			return err
		}
	}
	return c.res.AccessCache(ctx, c.label, use)
}

func (c *resourceCache) open(ctx context.Context) error {
	if err := opening.Lock(ctx); err != nil {
		return err
	}
	defer opening.Unlock()
	err := c.res.AccessCache(ctx, c.label, func(service.Cache) {})
	c.opened.Store(err == nil)
	return err
}

func (c *resourceCache) Get(ctx context.Context, key string) (value []byte, found bool, err error) {
	if accessErr := c.access(ctx, func(cache service.Cache) { value, err = cache.Get(ctx, key) }); accessErr != nil {
		return nil, false, accessErr
	}
	if errors.Is(err, service.ErrKeyNotFound) {
		return nil, false, nil
	}
	return value, err == nil, err
}

func (c *resourceCache) Set(ctx context.Context, key string, value []byte) (err error) {
	accessErr := c.access(ctx, func(cache service.Cache) { err = cache.Set(ctx, key, value, forEver(cache)) })
	return errors.Join(accessErr, err)
}

// IsPrivate implements checkpoint.PrivateCache. A cache that cannot be reached is taken to be shared.
func (c *resourceCache) IsPrivate(ctx context.Context) (private bool) {
	_ = c.access(ctx, func(cache service.Cache) { private = cachetraits.Of(cache).Reach == cachetraits.OneProcess })
	return private
}

// forEver overrides a default_ttl where the cache allows, since a checkpoint that has expired looks like a first run.
func forEver(cache service.Cache) *time.Duration {
	if cachetraits.Of(cache).ZeroTTLIsForever {
		return new(time.Duration)
	}
	return nil
}

// CheckShared refuses a cache that other replicas cannot see, and warns of one that they may not.
func CheckShared(res *service.Resources, label string) error {
	const why = "coordination needs a cache that every replica shares, or a table that moves starts again from start_from; " +
		"use a redpanda or redis cache"
	var traits cachetraits.Traits
	resource := &resourceCache{res: res, label: label}
	if err := resource.access(context.Background(), func(cache service.Cache) { traits = cachetraits.Of(cache) }); err != nil {
		return fmt.Errorf("checkpoint_cache: %w", err)
	}
	switch traits.Reach {
	case cachetraits.OneProcess:
		return fmt.Errorf("checkpoint_cache: %s is a %s cache, which belongs to one process; %s", label, traits.Kind, why)
	case cachetraits.DependsOnSetup:
		res.Logger().Warnf("checkpoint_cache: %s is a %s cache, which other replicas may not see; %s", label, traits.Kind, why)
	}
	return nil
}
