package checkpoint

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	rewindVersion = 1
	// Caches have no compare-and-swap, so the request and its receipt have a key each, with one side writing it.
	rewindSuffix, rewoundSuffix = ".rewind", ".rewound"
)

// ErrBadRewind is a stored request that cannot be carried out.
var ErrBadRewind = errors.New("which is damaged or from a later release; run `snconnect verify --repair` in its place")

// Rewind asks a table's owner to send again all that has changed since a stamp.
//
// A process that loses a table cannot call back the batches that it has handed out, and they may land on top of the
// next owner's newer versions. Any such version is stamped after the loser's settled mark, so repeating from there, once
// those batches have landed, leaves the latest version last again.
type Rewind struct {
	Version int              `json:"version"`
	ID      string           `json:"id"`
	Since   servicenow.Stamp `json:"since"`
}

// PendingRewind returns nil when the latest request has been carried out. Unlike the Store's other methods, it may be
// called from any goroutine.
func (s *Store) PendingRewind(ctx context.Context) (*Rewind, error) {
	data, found, err := get(ctx, s.cache, s.key+rewindSuffix)
	if err != nil || !found {
		return nil, err
	}
	var request Rewind
	if json.Unmarshal(data, &request) != nil || request.Version != rewindVersion || request.ID == "" {
		return nil, fmt.Errorf("ignoring %s, %w", s.key+rewindSuffix, ErrBadRewind)
	}
	done, _, err := get(ctx, s.cache, s.key+rewoundSuffix)
	if err != nil || string(done) == request.ID {
		return nil, err
	}
	return &request, nil
}

// RequestRewind stores a request that also covers any that is still pending.
func (s *Store) RequestRewind(ctx context.Context, since servicenow.Stamp) error {
	earlier, err := s.PendingRewind(ctx)
	if IsCacheFailure(err) {
		return err
	}
	if earlier != nil {
		since = min(since, earlier.Since)
	}
	data, err := json.Marshal(Rewind{Version: rewindVersion, ID: rand.Text(), Since: since})
	if err != nil {
		return err
	}
	return set(ctx, s.cache, s.key+rewindSuffix, data)
}

// ApplyRewind changes the stored checkpoint. The table must not be running. After a failure the request stays.
//
// The tail forgets what it has sent, and a resend takes the stretch that had settled. A resend cannot show that a row
// has left the filter, so with exits the tail goes back all the way.
func (s *Store) ApplyRewind(ctx context.Context, request *Rewind, exits bool) error {
	checkpoint, err := s.read(ctx)
	if err != nil {
		return err
	}
	if checkpoint != nil {
		settled := checkpoint.Rows.Settled
		if exits {
			settled = min(settled, request.Since)
		}
		if request.Since < settled {
			*checkpoint = checkpoint.WithSnapshot(request.ID, &Snapshot{ID: request.ID, Selection: Selection{From: request.Since, Cut: settled}})
		}
		checkpoint.Rows = TrackFrom(settled)
		if checkpoint.Deletes != nil {
			checkpoint.Deletes = new(TrackFrom(min(checkpoint.Deletes.Settled, request.Since)))
		}
		if checkpoint.Departures != nil {
			checkpoint.Departures.Members = nil // They lack what the loser sent.
		}
		if err := s.write(ctx, *checkpoint, checkpoint.Owner); err != nil {
			return err
		}
	}
	return set(ctx, s.cache, s.key+rewoundSuffix, []byte(request.ID))
}
