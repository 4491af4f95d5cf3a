package schemaregistry

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/snconnect/snconnect/internal/components/schemaregistry/codec"
	"github.com/snconnect/snconnect/internal/wait"
)

// cachedSchema is the outcome of looking for a schema: a codec, or why there is none.
type cachedSchema struct {
	id      int
	codec   codec.Codec
	err     error
	expires time.Time // zero: never
	// structure is the schema in the common format. In a cache keyed by its address, it keeps that from being reused.
	structure any
}

func failedSchema(err error) cachedSchema {
	return cachedSchema{err: err, expires: time.Now().Add(retryFailedAfter)}
}

type schemaCache[K comparable] struct {
	entries *lru.Cache[K, cachedSchema]
	loading wait.Lock
}

func newSchemaCache[K comparable]() *schemaCache[K] {
	entries, _ := lru.New[K, cachedSchema](maxCached) // It fails only for a size below one.
	return &schemaCache[K]{entries: entries}
}

func (c *schemaCache[K]) peek(key K) (entry cachedSchema, fresh bool) {
	entry, found := c.entries.Get(key)
	return entry, found && (entry.expires.IsZero() || time.Now().Before(entry.expires))
}

// get calls load, with the expired entry if there is one, for one key at a time: two new structures of one subject
// must not both be built on the same latest version.
func (c *schemaCache[K]) get(ctx context.Context, key K, load func(expired cachedSchema) cachedSchema) cachedSchema {
	if entry, fresh := c.peek(key); fresh {
		return entry
	}
	if err := c.loading.Lock(ctx); err != nil {
		return cachedSchema{err: err, expires: time.Now()}
	}
	defer c.loading.Unlock()
	entry, fresh := c.peek(key)
	if fresh {
		return entry
	}
	entry = load(entry)
	if entry.err != nil && ctx.Err() != nil {
		// One caller's giving up says nothing about the schema.
		entry.expires = time.Now()
	}
	c.entries.Add(key, entry)
	return entry
}
