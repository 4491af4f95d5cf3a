package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"
)

// CacheTimeout bounds one operation on the cache.
const CacheTimeout = 30 * time.Second

// Cache stores checkpoints.
type Cache interface {
	// Get returns found = false only when the cache answered that it has no such key.
	Get(ctx context.Context, key string) (value []byte, found bool, err error)
	Set(ctx context.Context, key string, value []byte) error
}

// ErrReplaced means that another reader has taken the checkpoint.
var ErrReplaced = errors.New("another reader has taken over this table's checkpoint, so this one stops")

// Store loads and saves one table's checkpoint, with one try each. It is not safe for concurrent use.
//
// Caches have no compare-and-swap, so it looks for another's token before each write.
type Store struct {
	cache Cache
	key   string
	// owner has no token until the first Save.
	owner Owner
	// written is the latest value written as its owner. Finding that again saves decoding it, for each table at every save.
	written []byte
}

// NewStore returns a store that does not own the checkpoint yet.
func NewStore(cache Cache, key string) *Store { return &Store{cache: cache, key: key} }

// Load returns nil only when the cache says that it has no checkpoint.
func (s *Store) Load(ctx context.Context) (*Checkpoint, error) {
	stored, err := s.read(ctx)
	if err == nil && s.owner.Token != "" {
		err = s.checkOwner(stored)
	}
	return stored, err
}

// Save writes a checkpoint, unless another reader has taken it. The first one takes over from the checkpoint's Owner.
func (s *Store) Save(ctx context.Context, checkpoint Checkpoint) error {
	if s.owner.Token == "" {
		s.owner = checkpoint.Owner.successor()
	}
	return s.SaveLatest(ctx, func() *Checkpoint { return &checkpoint })
}

// SaveLatest makes sure that the checkpoint is still ours, and only then asks for what to write; nil is nothing.
func (s *Store) SaveLatest(ctx context.Context, latest func() *Checkpoint) error {
	data, found, err := get(ctx, s.cache, s.key)
	if err == nil && found && !bytes.Equal(data, s.written) {
		// A damaged value passes, since ours is good and will overwrite it.
		if stored, damage := Decode(data); damage == nil {
			err = s.checkOwner(&stored)
		}
	}
	if err != nil {
		return err
	}
	if checkpoint := latest(); checkpoint != nil {
		return s.write(ctx, *checkpoint, s.owner)
	}
	return nil
}

// Replace writes a checkpoint over whatever is there, under a new Owner, which stops the reader that was its Owner.
func (s *Store) Replace(ctx context.Context, checkpoint *Checkpoint) error {
	checkpoint.Owner = checkpoint.Owner.successor()
	return s.write(ctx, *checkpoint, checkpoint.Owner)
}

// Disown makes the next Save take the checkpoint from whoever has it by then.
func (s *Store) Disown() { s.owner = Owner{} }

// checkOwner lets an earlier epoch pass: that is the reader we replaced, whose last write crossed our first.
func (s *Store) checkOwner(stored *Checkpoint) error {
	if stored == nil || stored.Owner == s.owner || stored.Owner.Epoch < s.owner.Epoch {
		return nil
	}
	return fmt.Errorf("%w (%s). Either a deployment overlaps the one before it, two pipelines share one checkpoint_key, "+
		"or `snconnect checkpoint reset` was run; run one reader per checkpoint", ErrReplaced, s.key)
}

func (s *Store) read(ctx context.Context) (*Checkpoint, error) {
	data, found, err := get(ctx, s.cache, s.key)
	if err != nil || !found {
		return nil, err
	}
	checkpoint, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("the checkpoint %s cannot be read: %w; restore it, or choose where to start with "+
			"`snconnect checkpoint reset`", s.key, err)
	}
	return &checkpoint, nil
}

func (s *Store) write(ctx context.Context, checkpoint Checkpoint, owner Owner) error {
	checkpoint.Owner = owner
	data, err := checkpoint.Encode()
	if err != nil {
		return err
	}
	if owner == s.owner {
		s.written = data
	}
	return set(ctx, s.cache, s.key, data)
}

func get(ctx context.Context, cache Cache, key string) (value []byte, found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, CacheTimeout)
	defer cancel()
	if value, found, err = cache.Get(ctx, key); err != nil {
		return nil, false, &cacheError{verb: "read", key: key, cause: err}
	}
	return value, found, nil
}

func set(ctx context.Context, cache Cache, key string, value []byte) error {
	ctx, cancel := context.WithTimeout(ctx, CacheTimeout)
	defer cancel()
	if err := cache.Set(ctx, key, value); err != nil {
		return &cacheError{verb: "write", key: key, cause: err}
	}
	return nil
}

type cacheError struct {
	verb, key string
	cause     error
}

func (e *cacheError) Error() string {
	return fmt.Sprintf("cannot %s the checkpoint %s: %v; check that the cache named by checkpoint_cache is reachable and writable",
		e.verb, e.key, e.cause)
}

func (e *cacheError) Unwrap() error { return e.cause }

// IsCacheFailure reports whether the cache itself failed, so that another try may work.
func IsCacheFailure(err error) bool {
	_, ok := errors.AsType[*cacheError](err)
	return ok
}
