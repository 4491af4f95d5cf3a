package rediscache

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/wait"
)

type cache struct {
	client     redis.UniversalClient
	address    string // for messages; holds no credentials
	prefix     string
	defaultTTL time.Duration
	waits      wait.Backoff
	patience   time.Duration // how long a command is retried
	log        *service.Logger
	stream     hosting.Stream
	hasWorked  atomic.Bool
}

func (c *cache) Get(ctx context.Context, key string) (value []byte, err error) {
	found := false
	err = c.retry(ctx, func() (err error) {
		value, err = c.client.Get(ctx, c.prefix+key).Bytes()
		if errors.Is(err, redis.Nil) {
			return nil
		}
		found = err == nil
		return err
	})
	if err == nil && !found {
		return nil, service.ErrKeyNotFound
	}
	return value, err
}

func (c *cache) Set(ctx context.Context, key string, value []byte, ttl *time.Duration) error {
	return c.retry(ctx, func() error { return c.client.Set(ctx, c.prefix+key, value, c.lifetime(ttl)).Err() })
}

func (c *cache) Add(ctx context.Context, key string, value []byte, ttl *time.Duration) error {
	added := false
	err := c.retry(ctx, func() (err error) {
		added, err = c.client.SetNX(ctx, c.prefix+key, value, c.lifetime(ttl)).Result()
		return err
	})
	if err == nil && !added {
		return service.ErrKeyAlreadyExists
	}
	return err
}

func (c *cache) Delete(ctx context.Context, key string) error {
	return c.retry(ctx, func() error { return c.client.Del(ctx, c.prefix+key).Err() })
}

func (c *cache) Close(context.Context) error {
	if err := c.client.Close(); !errors.Is(err, redis.ErrClosed) {
		return err
	}
	return nil
}

func (c *cache) lifetime(ttl *time.Duration) time.Duration {
	if ttl == nil {
		return c.defaultTTL
	}
	return max(*ttl, 0) // go-redis reads -1 as "keep the old TTL".
}

func (c *cache) retry(ctx context.Context, command func() error) error {
	err := wait.Retry(ctx, c.waits, command, func(f wait.Failure) bool {
		return c.remedy(f.Err) == "" && !errors.Is(f.Err, redis.ErrClosed) && f.Elapsed+f.Wait <= c.patience
	})
	if err == nil {
		c.hasWorked.Store(true)
		return nil
	}
	advice := c.remedy(err)
	if advice == "" {
		return fmt.Errorf("redis cache at %s: %w", c.address, err)
	}
	err = fmt.Errorf("redis cache at %s: %w; %s", c.address, err, advice)
	// Settings that have worked may work again, as when a password is being rotated.
	if !c.hasWorked.Load() {
		c.log.Error(err.Error())
		c.stream.Fail(err)
	}
	return err
}

// remedy is empty for a failure that may pass by itself.
func (c *cache) remedy(err error) string {
	_, moved := redis.IsMovedError(err)
	_, isCluster := c.client.(*redis.ClusterClient)
	switch {
	case redis.IsAuthError(err):
		return "check the user and password in url"
	case redis.IsPermissionError(err):
		return "allow this user GET, SET, SETNX and DEL on the cache's keys"
	case moved && !isCluster:
		return "this server is part of a cluster, so set kind to cluster"
	default:
		return ""
	}
}
