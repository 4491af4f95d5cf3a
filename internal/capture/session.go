package capture

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// finalSaveTimeout fits within Benthos' time for shutting down.
const finalSaveTimeout = 5 * time.Second

// session is one run of a table from its stored checkpoint until a failure or a stop.
type session struct {
	*table
	shared *Config
	src    *source
	prober *prober
	shaper *shape.Shaper
	ledger *ledger
	window Stamp

	// state is how far things have been sent, which runs ahead of what is acknowledged and saved.
	state       Checkpoint
	proof       proof
	refreshed   bool // a backfill has been completed in this session
	clockBehind bool // and has been reported
	rows        *rowTail
	deletes     *deleteTail
}

func newSession(t *table) *session {
	shared := &t.reader.conf
	s := &session{table: t, shared: shared, ledger: newLedger(t.reader.out, t.confirm), window: seconds(shared.LateCommitWindow)}
	s.src = newSource(shared.Client, t.conf, t.status)
	s.prober = &prober{src: s.src, window: s.window}
	shapeConf := t.conf.shapeConfig()
	shapeConf.Warn = func(text string) { t.status.warnOnce("%s", text) }
	s.shaper = shape.New(catalog.New(shared.Client), shapeConf)
	return s
}

func (s *session) now() Stamp { return servicenow.StampOf(s.shared.Client.Now()) }

// run returns nil once the table has caught up and everything is acknowledged, which only StopWhenCaughtUp allows.
func (s *session) run(ctx context.Context) error {
	if err := s.open(ctx); err != nil {
		return err
	}
	s.mark()

	working, stop := context.WithCancelCause(ctx)
	saving := make(chan struct{})
	go func() {
		defer close(saving)
		stop(s.keeper.follow(working, s.ledger))
	}()
	err := s.read(working)
	if err == nil {
		err = s.ledger.drain(working)
	}
	stop(nil)
	<-saving
	if cause := context.Cause(working); errors.Is(cause, ErrReplaced) {
		return cause
	}
	if err != nil {
		return err
	}
	// An export that exits 0 promises that a second run will carry on from here.
	saved, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	return s.keeper.insist(saved, func() error { return s.keeper.save(saved, s.ledger.acknowledged()) })
}

// open does everything that can show the table to be unreadable before it takes the checkpoint from another reader.
func (s *session) open(ctx context.Context) (err error) {
	if s.proof, err = s.prober.probe(ctx); err != nil {
		return err
	}
	if err := s.status.persist(ctx, func() error { return s.shaper.Prepare(ctx) }); err != nil {
		return err
	}
	if s.conf.Deletes != DeletesOff {
		if s.deletes, err = openDeletes(ctx, s); err != nil {
			return err
		}
	}
	if err := s.confirm(ctx); err != nil {
		return err
	}
	stored, err := s.keeper.load(ctx)
	if err != nil {
		return err
	}
	if s.state, err = s.resume(stored); err != nil {
		return err
	}
	if err := s.keeper.claim(ctx, s.state); err != nil {
		return err
	}
	s.status.set(s.phase(), nil)
	if s.conf.FullRefresh > 0 {
		return nil
	}

	s.rows = newRowTail(s)
	if err := s.rows.recover(ctx); err != nil {
		return err
	}
	if s.deletes != nil {
		if err := s.deletes.recover(ctx, stored != nil && stored.Deletes != nil); err != nil {
			return err
		}
	}
	// What was not recognised must leave the stored digests before anything is sent. Otherwise a crash could leave them
	// vouching for a version that an older one, read from a lagging replica, has since overwritten.
	return s.keeper.claim(ctx, s.snapshot())
}

func (s *session) phase() Phase {
	if s.state.Backfill != nil {
		return Backfilling
	}
	return Following
}

// resume reconciles the stored checkpoint with the configuration.
func (s *session) resume(stored *Checkpoint) (Checkpoint, error) {
	fresh := s.shared.NewCheckpoint(s.conf, s.conf.Start, s.now())
	if stored == nil {
		s.status.infof("no checkpoint at %s, so this is a first run", s.keeper.key)
		return fresh, nil
	}
	if stored.Selection != fresh.Selection {
		change := fmt.Sprintf("the checkpoint was made for %v, and the configuration now has %v", stored.Selection, fresh.Selection)
		switch s.conf.OnQueryChange {
		case StartAgain:
			s.status.warnf("%s; starting again", change)
			fresh.Owner = stored.Owner
			return fresh, nil
		case KeepPosition:
			s.status.warnf("%s; keeping the position, so older rows that now match are not sent", change)
		default:
			return fresh, fmt.Errorf("%s. To keep the position, so that the new query applies to changes from here on, set "+
				"on_query_change: keep_position (or run `snconnect checkpoint reset --accept-filter`). To start again from "+
				"start_from, set on_query_change: start_again (or run `snconnect checkpoint reset --to beginning`)", change)
		}
	}
	if stored.Shape != fresh.Shape {
		s.status.warnf("rows already sent keep their old shape (%s) until they change; new ones have %s", stored.Shape, fresh.Shape)
	}
	resumed := *stored
	resumed.Selection, resumed.Shape = fresh.Selection, fresh.Shape
	if resumed.Deletes == nil && fresh.Deletes != nil {
		resumed.Deletes = new(trackFrom(resumed.Rows.Settled))
		s.status.infof("deletes are captured from %v; `snconnect verify --repair` finds earlier ones", resumed.Rows.Settled)
	}
	if resumed.Backfill != nil {
		s.status.infof("resuming the backfill after %d rows", resumed.Backfill.Rows)
	} else {
		s.status.infof("resuming from %v", resumed.Rows.Position.Stamp)
	}
	return resumed, nil
}

func (s *session) snapshot() Checkpoint {
	checkpoint := s.state
	if s.rows != nil {
		checkpoint.Rows = s.rows.sent.track(s.rows.follower.position)
	}
	if s.deletes != nil {
		checkpoint.Deletes = new(s.deletes.handled.track(Position{Stamp: s.deletes.reached}))
	}
	return checkpoint
}

// mark may be called only when everything in the state has been sent.
func (s *session) mark() {
	s.ledger.mark(s.snapshot())
	acked := s.ledger.acknowledged()
	if s.rows != nil {
		s.rows.sent.confirm(acked.Rows)
	}
	if s.deletes != nil {
		s.deletes.handled.confirm(*acked.Deletes)
	}
}

// close saves what has been acknowledged, with the versions named one by one so that a restart repeats none of them.
func (s *session) close(ctx context.Context) {
	acked := s.ledger.acknowledged()
	if acked == nil {
		return
	}
	final := *acked
	if s.rows != nil {
		final.Rows.Sent = s.rows.sent.acknowledged(final.Rows)
	}
	if s.deletes != nil {
		deletes := *final.Deletes
		deletes.Sent = s.deletes.handled.acknowledged(deletes)
		final.Deletes = &deletes
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalSaveTimeout)
	defer cancel()
	if err := s.keeper.save(ctx, &final); err != nil && !errors.Is(err, ErrReplaced) {
		s.status.warnf("the next run will repeat some rows: %v", err)
	}
}
