package capture

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/snconnect/snconnect/internal/wait"
)

const (
	rewindVersion       = 1
	rewindCheckInterval = 2 * time.Second
	// Caches have no compare-and-swap, so the request and its receipt have a key each, with one side writing it.
	rewindSuffix, rewoundSuffix = ".rewind", ".rewound"
)

// rewind asks a table's owner to send again all that has changed since a stamp.
//
// A process that loses a table cannot call back the batches that it has handed out, and they may land on top of the
// next owner's newer versions. Any such version is stamped after the loser's settled mark, so repeating from there, once
// those batches have landed, leaves the latest version last again.
type rewind struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Since   Stamp  `json:"since"`
}

// rewinder keeps one table's rewinds in the cache, beside its checkpoint.
type rewinder struct{ *keeper }

// pending returns nil when the latest request has been carried out.
func (r *rewinder) pending(ctx context.Context) (*rewind, error) {
	data, found, err := r.get(ctx, rewindSuffix)
	if err != nil || !found {
		return nil, err
	}
	var request rewind
	if json.Unmarshal(data, &request) != nil || request.Version != rewindVersion || request.ID == "" {
		r.status.warnOnce("ignoring %s, which is damaged or from a later release; run `snconnect verify --repair` in its place", r.key+rewindSuffix)
		return nil, nil
	}
	done, _, err := r.get(ctx, rewoundSuffix)
	if err != nil || string(done) == request.ID {
		return nil, err
	}
	return &request, nil
}

// wanted leaves reporting a failing cache to the keeper.
func (r *rewinder) wanted(ctx context.Context) bool {
	request, _ := r.pending(ctx)
	return request != nil
}

// request keeps trying while ctx lasts, and tries once even if it has ended.
func (r *rewinder) request(ctx context.Context, acked *Checkpoint) {
	since := acked.Rows.Settled
	if acked.Deletes != nil {
		since = min(since, acked.Deletes.Settled)
	}
	for tries := 1; ; tries++ {
		err := r.post(ctx, since)
		if err == nil {
			r.status.warnf("rows sent from here may have arrived after the table moved, so its owner will repeat the changes since %v", since)
			return
		}
		r.status.warnf("rows sent from here may have overwritten newer ones, and their repair cannot be requested: %v; "+
			"if this replica stops first, run `snconnect verify --repair`", err)
		if wait.Sleep(ctx, r.status.client.Backoff().After(tries)) != nil {
			return
		}
	}
}

func (r *rewinder) post(ctx context.Context, since Stamp) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalSaveTimeout)
	defer cancel()
	earlier, err := r.pending(ctx)
	if err != nil {
		return err
	}
	if earlier != nil {
		since = min(since, earlier.Since)
	}
	data, err := json.Marshal(rewind{Version: rewindVersion, ID: rand.Text(), Since: since})
	if err != nil {
		return err
	}
	return r.set(ctx, rewindSuffix, data)
}

// apply carries out a pending request. No session of the table may be running. After a failure the request stays.
func (r *rewinder) apply(ctx context.Context) {
	request, _ := r.pending(ctx)
	if request == nil {
		return
	}
	if err := r.carryOut(ctx, request); err != nil && ctx.Err() == nil {
		r.status.warnf("cannot repeat the changes since %v yet: %v", request.Since, err)
	}
}

func (r *rewinder) carryOut(ctx context.Context, request *rewind) error {
	checkpoint, err := LoadCheckpoint(ctx, r.cache, r.key)
	if err != nil {
		return err
	}
	if checkpoint != nil {
		checkpoint.Rows = trackFrom(min(checkpoint.Rows.Settled, request.Since))
		if checkpoint.Deletes != nil {
			checkpoint.Deletes = new(trackFrom(min(checkpoint.Deletes.Settled, request.Since)))
		}
		if err := StoreCheckpoint(ctx, r.cache, r.key, *checkpoint); err != nil {
			return err
		}
		r.status.infof("repeating the changes since %v, because a former owner's last rows may have arrived late", request.Since)
	}
	return r.set(ctx, rewoundSuffix, []byte(request.ID))
}

func (r *rewinder) get(ctx context.Context, suffix string) (value []byte, found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	if value, found, err = r.cache.Get(ctx, r.key+suffix); err != nil {
		return nil, false, fmt.Errorf("cannot read %s from the cache: %w", r.key+suffix, err)
	}
	return value, found, nil
}

func (r *rewinder) set(ctx context.Context, suffix string, value []byte) error {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	if err := r.cache.Set(ctx, r.key+suffix, value); err != nil {
		return fmt.Errorf("cannot write %s to the cache: %w", r.key+suffix, err)
	}
	return nil
}
