// Package boltcache registers the bolt cache: a durable cache in one local file.
package boltcache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"go.etcd.io/bbolt"

	"github.com/snconnect/snconnect/internal/plugin/cachetraits"
)

func spec() *service.ConfigSpec {
	return service.NewConfigSpec().
		Stable().
		Summary("Stores items durably in one local file.").
		Description(`A write has reached the disk when it returns, and a crash at any instant leaves either the old value or the new one. `+
			`That makes this the cache for checkpoints on a single machine.

One process holds the file at a time; a second one fails at start-up and says so. Cache resources inside one process may share a path. `+
			`A damaged file, or one that another program wrote, is refused and left as it is.

Items written with a TTL expire; the others stay until they are deleted.`).
		Field(service.NewStringField("path").
			Description("The file, created with its directory when missing. Put it on a disk that outlives the process (in a container, a volume), and not on a network file system, where locks are unreliable.").
			Example("./cursors.db").
			LintRule(`root = if this == "" { "path must name a file" }`)).
		Example("Checkpoints on a local disk", "", `
cache_resources:
  - label: cursors
    bolt:
      path: ./cursors.db
`)
}

func init() {
	cachetraits.Declare[cache](cachetraits.Traits{Kind: "bolt", Reach: cachetraits.OneProcess})
	service.MustRegisterCache("bolt", spec(), func(conf *service.ParsedConfig, _ *service.Resources) (service.Cache, error) {
		path, err := conf.FieldString("path")
		if err != nil {
			return nil, err
		}
		return open(path)
	})
}

// cache is one resource's handle on a file that other resources may share.
type cache struct {
	file  *sharedFile
	close func() error
}

func open(path string) (*cache, error) {
	file, err := acquire(path)
	if err != nil {
		return nil, fmt.Errorf("bolt cache %s: %w", path, err)
	}
	return &cache{file: file, close: sync.OnceValue(file.release)}, nil
}

func (c *cache) Get(_ context.Context, key string) (value []byte, err error) {
	err = c.file.db.View(func(tx *bbolt.Tx) error {
		found, err := lookUp(tx.Bucket(itemsBucket), key)
		// bbolt's bytes are only valid inside the transaction.
		value = append([]byte{}, found...)
		return err
	})
	if err != nil {
		return nil, c.describe(err)
	}
	return value, nil
}

func (c *cache) Set(ctx context.Context, key string, value []byte, ttl *time.Duration) error {
	return c.SetMulti(ctx, service.CacheItem{Key: key, Value: value, TTL: ttl})
}

// SetMulti pays for one sync to disk instead of one per item.
func (c *cache) SetMulti(_ context.Context, items ...service.CacheItem) error {
	for _, item := range items {
		// Here, so that a bad key fails nobody else's write.
		if err := checkKey(item.Key); err != nil {
			return c.describe(err)
		}
	}
	return c.describe(c.file.writes.write(c.file.db, items))
}

func (c *cache) Add(_ context.Context, key string, value []byte, ttl *time.Duration) error {
	return c.update(func(bucket *bbolt.Bucket) error {
		_, err := lookUp(bucket, key)
		switch {
		case err == nil:
			return service.ErrKeyAlreadyExists
		case errors.Is(err, service.ErrKeyNotFound):
			return put(bucket, key, value, ttl)
		default:
			return err
		}
	})
}

func (c *cache) Delete(_ context.Context, key string) error {
	return c.update(func(bucket *bbolt.Bucket) error { return bucket.Delete([]byte(key)) })
}

func (c *cache) Close(context.Context) error { return c.close() }

func (c *cache) update(change func(*bbolt.Bucket) error) error {
	return c.describe(c.file.db.Update(func(tx *bbolt.Tx) error { return change(tx.Bucket(itemsBucket)) }))
}

func (c *cache) describe(err error) error {
	if err == nil || errors.Is(err, service.ErrKeyNotFound) || errors.Is(err, service.ErrKeyAlreadyExists) {
		return err
	}
	return fmt.Errorf("bolt cache %s: %w", c.file.path, err)
}

func lookUp(bucket *bbolt.Bucket, key string) ([]byte, error) {
	stored := bucket.Get([]byte(key))
	if stored == nil {
		return nil, service.ErrKeyNotFound
	}
	item, err := decodeItem([]byte(key), stored)
	if err != nil {
		return nil, err
	}
	if item.expired(time.Now()) {
		return nil, service.ErrKeyNotFound
	}
	return item.value, nil
}

func checkKey(key string) error {
	if key == "" || len(key) > bbolt.MaxKeySize {
		return fmt.Errorf("a key must have 1 to %d bytes, and this one has %d", bbolt.MaxKeySize, len(key))
	}
	return nil
}

func put(bucket *bbolt.Bucket, key string, value []byte, ttl *time.Duration) error {
	if err := checkKey(key); err != nil {
		return err
	}
	it := item{value: value}
	if ttl != nil && *ttl > 0 {
		it.expiresMillis = time.Now().Add(*ttl).UnixMilli()
	}
	return bucket.Put([]byte(key), it.encode([]byte(key)))
}
