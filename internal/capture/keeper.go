package capture

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/snconnect/snconnect/internal/wait"
)

const (
	cacheTimeout = 30 * time.Second
	// saveGap is the least time between two saves, and so about what a crash repeats.
	saveGap = 200 * time.Millisecond
	// ownerCheckInterval is how soon a reader with nothing to save notices that it has been replaced.
	ownerCheckInterval = 10 * time.Second
	// startupCacheTries ride out a blip, yet end a run whose cache is misconfigured within seconds.
	startupCacheTries = 4
)

// ErrReplaced means that another reader has taken the checkpoint.
var ErrReplaced = errors.New("another reader has taken over this table's checkpoint, so this one stops")

// keeper loads and saves one table's checkpoint. Caches have no compare-and-swap, so it looks for another's token
// before each write.
type keeper struct {
	cache  Cache
	key    string
	status *tableStatus
	// owner has no token until the first claim.
	owner Owner
}

// LoadCheckpoint returns nil only when the cache says that it has none.
func LoadCheckpoint(ctx context.Context, cache Cache, key string) (*Checkpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	data, found, err := cache.Get(ctx, key)
	if err != nil {
		return nil, &cacheError{verb: "read", key: key, cause: err}
	}
	if !found {
		return nil, nil
	}
	checkpoint, err := DecodeCheckpoint(data)
	if err != nil {
		return nil, fmt.Errorf("the checkpoint %s cannot be read: %w; restore it, or choose where to start with `snconnect checkpoint reset`", key, err)
	}
	return &checkpoint, nil
}

// StoreCheckpoint writes a checkpoint whoever owns it.
func StoreCheckpoint(ctx context.Context, cache Cache, key string, checkpoint Checkpoint) error {
	data, err := checkpoint.Encode()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	if err := cache.Set(ctx, key, data); err != nil {
		return &cacheError{verb: "write", key: key, cause: err}
	}
	return nil
}

// Succeed returns the owner that takes over from o.
func (o Owner) Succeed() Owner { return Owner{Epoch: o.Epoch + 1, Token: rand.Text()} }

type cacheError struct {
	verb, key string
	cause     error
}

func (e *cacheError) Error() string {
	return fmt.Sprintf("cannot %s the checkpoint %s: %v; check that the cache named by checkpoint_cache is reachable and writable", e.verb, e.key, e.cause)
}

func (e *cacheError) Unwrap() error { return e.cause }

func isCacheError(err error) bool {
	_, ok := errors.AsType[*cacheError](err)
	return ok
}

// insist repeats a cache operation: a few times at start-up, and without end once the cache has worked.
func (k *keeper) insist(ctx context.Context, operation func() error) error {
	waits := k.status.client.Backoff()
	for try := 1; ; try++ {
		err := operation()
		k.status.setCacheFailing(isCacheError(err))
		if !isCacheError(err) || ctx.Err() != nil || (try == startupCacheTries && !k.status.hasRun()) {
			return err
		}
		k.status.warnf("%v", err)
		if err := wait.Sleep(ctx, waits.After(try)); err != nil {
			return err
		}
	}
}

func (k *keeper) load(ctx context.Context) (stored *Checkpoint, err error) {
	err = k.insist(ctx, func() error {
		stored, err = LoadCheckpoint(ctx, k.cache, k.key)
		return err
	})
	if err == nil && k.owner.Token != "" {
		err = k.checkOwner(stored)
	}
	return stored, err
}

// claim takes the checkpoint over, which also proves that the cache is writable.
func (k *keeper) claim(ctx context.Context, checkpoint Checkpoint) error {
	if k.owner.Token == "" {
		k.owner = checkpoint.Owner.Succeed()
	}
	return k.insist(ctx, func() error { return k.save(ctx, &checkpoint) })
}

// checkOwner lets an earlier epoch pass: that is the reader we replaced, whose last write crossed our claim.
func (k *keeper) checkOwner(stored *Checkpoint) error {
	if stored == nil || stored.Owner == k.owner || stored.Owner.Epoch < k.owner.Epoch {
		return nil
	}
	return fmt.Errorf("%w (%s). Either a deployment overlaps the one before it, two pipelines share one checkpoint_key, "+
		"or `snconnect checkpoint reset` was run; run one reader per checkpoint", ErrReplaced, k.key)
}

func (k *keeper) save(ctx context.Context, checkpoint *Checkpoint) error {
	if err := k.stillOwned(ctx); err != nil {
		return err
	}
	return k.write(ctx, *checkpoint)
}

// stillOwned lets a damaged value pass, since ours is good and will overwrite it.
func (k *keeper) stillOwned(ctx context.Context) error {
	stored, err := LoadCheckpoint(ctx, k.cache, k.key)
	if isCacheError(err) {
		return err
	}
	return k.checkOwner(stored)
}

func (k *keeper) write(ctx context.Context, checkpoint Checkpoint) error {
	checkpoint.Owner = k.owner
	return StoreCheckpoint(ctx, k.cache, k.key, checkpoint)
}

// follow saves what the ledger has acknowledged until ctx ends. Rows keep flowing while the cache is down, because a
// checkpoint that is behind costs only duplicates.
func (k *keeper) follow(ctx context.Context, ledger *ledger) error {
	var saved *Checkpoint
	for {
		err := k.insist(ctx, func() error {
			if err := k.stillOwned(ctx); err != nil {
				return err
			}
			select {
			case <-ledger.advanced:
			default:
			}
			latest := ledger.acknowledged()
			if latest == saved {
				return nil
			}
			err := k.write(ctx, *latest)
			if err == nil {
				saved = latest
			}
			return err
		})
		if err != nil {
			return err
		}
		if err := wait.Sleep(ctx, saveGap); err != nil {
			return err
		}
		select {
		case <-ledger.advanced:
		case <-time.After(ownerCheckInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
