package tail

import (
	"context"
	"errors"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// pollsPerClassCheck spaces the looks for a class that is new.
const pollsPerClassCheck = 6

// auditPoller reads the audit onto the board, from a probe until a failure or until no table wants it.
//
// It asks only for the classes that it knows, so a stretch of time settles only once the classes have been read after
// it. When they turn out to have changed, what has not settled is read again.
type auditPoller struct {
	conf   AuditConfig
	board  *board
	reader *AuditReader

	proof    auditProof
	provenAt servicenow.Stamp
	// follower is nil while the audit has not been shown to be readable.
	follower *follower
	query    auditQuery
	// settled is the follower's mark, held back to certainBefore, up to which the query names every class.
	settled, certainBefore servicenow.Stamp
	classesCheckedAt       time.Time
	// interval is the present one, and slowest that of the table that is polled least often.
	interval, slowest time.Duration
}

func newAuditPoller(conf AuditConfig, b *board, reader *AuditReader) *auditPoller {
	return &auditPoller{
		conf: conf, board: b, reader: reader, query: auditQuery{tables: conf.Tables}, classesCheckedAt: time.Now(),
		interval: conf.Fastest, slowest: conf.Slowest,
	}
}

func (p *auditPoller) pollWhileWanted(ctx context.Context) error {
	src := p.reader.src
	// Its rank is high whatever the tables' are, since it asks for no more than they need.
	pace := p.conf.Instance.Client.NewPace(servicenow.RankHigh, p.interval)
	defer pace.Close()
	ctx = pace.Attach(ctx)
	for p.board.hasReaders() {
		began, now := time.Now(), src.Now()
		if err := p.poll(ctx, now); err != nil {
			return err
		}
		fastest, slowest := p.conf.Slowed()
		p.interval, p.slowest = pace.EndRound(max(fastest, p.conf.Fastest)), max(slowest, p.conf.Slowest)
		next := NextPoll(src, began, now, p.interval)
		for ctx.Err() == nil {
			read, err := p.readBacklog(ctx)
			if err != nil {
				return err
			}
			if !time.Now().Before(next) {
				break
			}
			if !read {
				p.board.asked.Await(ctx, time.Until(next))
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

func (p *auditPoller) poll(ctx context.Context, now servicenow.Stamp) (err error) {
	p.provenAt = min(p.provenAt, now)
	if p.follower == nil || now >= p.provenAt+scan.ProbeInterval(p.conf.Instance.Window, p.conf.Fastest) {
		if p.proof, err = p.reader.probe(ctx); err != nil {
			return err
		}
		p.provenAt = now
	}
	switch {
	case p.proof.Proof == scan.NothingToRead:
		p.follower = nil
		p.board.update(func(s *auditState) { *s = auditState{answered: true, emptyAsOf: now} })
		return nil
	case p.follower == nil && p.proof.Proof != scan.StampsProven:
		return nil
	case p.follower == nil:
		p.settled = now - p.conf.Instance.Window
	}
	if err := p.updateQuery(ctx, now); err != nil {
		return err
	}
	p.follower.economy.Thrifty = p.conf.Instance.Client.Usage().Budget > 0
	return p.follower.poll(ctx)
}

// updateQuery starts a new follower when there is none, or when the classes to ask for have changed.
func (p *auditPoller) updateQuery(ctx context.Context, now servicenow.Stamp) error {
	classes, window := p.conf.Instance.Catalog.Classes(), p.conf.Instance.Window
	if p.query.term != "" && p.follower != nil && time.Since(p.classesCheckedAt) >= pollsPerClassCheck*p.interval {
		p.classesCheckedAt = time.Now()
		sought := ""
		isHeldBack := p.follower.mark().Settled-p.settled > window/4
		if !isHeldBack {
			sought = classes.Newest(ctx)
		}
		if isHeldBack || (sought != "" && classes.WorthLoading(sought, now)) {
			if err := p.reader.loadClasses(ctx, sought); err != nil {
				return err
			}
		}
	}
	p.query.tables = p.conf.wanted()
	family, asOf := classes.Family(p.query.tables)
	term := classTerm(family)
	if !p.proof.byClass {
		term = ""
	}
	if p.follower == nil {
		p.settled = min(p.settled, asOf-window)
		p.board.restartAt(p.settled)
	}
	if p.follower == nil || term != p.query.term {
		p.query.term = term
		p.follower = newFollower(p, p.reader.src.Now, window, p.conf.Fastest, checkpoint.TrackFrom(p.settled))
	}
	p.certainBefore = min(asOf, now) - window
	return p.moved(ctx, p.follower.mark())
}

// readBacklog reads one page that a table has asked for, if there is one.
func (p *auditPoller) readBacklog(ctx context.Context) (read bool, err error) {
	from, until, wanted := p.board.nextGap()
	if !wanted || p.follower == nil {
		return false, nil
	}
	page := &auditPage{from: from, until: until}
	errOnePage := errors.New("one page is enough")
	err = p.reader.scan(ctx, scan.Span{ByTime: true, After: from, Until: until}, p.query, func(found []deletion, at checkpoint.Position) error {
		page.deletions, page.until = found, at
		return errOnePage
	})
	if err != nil && !errors.Is(err, errOnePage) {
		return false, err
	}
	page.readAt = time.Now()
	p.board.addPage(page)
	return true, nil
}

func (p *auditPoller) sweep(ctx context.Context, s scan.Span, reached func(checkpoint.Position) emit.Mark) error {
	query := p.query
	query.provisional = p.follower.provisional
	return p.reader.scan(ctx, s, query, func(found []deletion, at checkpoint.Position) error {
		p.board.add(found, p.follower.mark().Position.Stamp)
		return p.moved(ctx, reached(at))
	})
}

func (p *auditPoller) relist(ctx context.Context, s scan.Span, _ bool, paused func() error) error {
	return p.reader.scan(ctx, s, p.query, func(found []deletion, _ checkpoint.Position) error {
		p.board.add(found, p.follower.mark().Position.Stamp)
		return paused()
	})
}

// isQuietSince holds while a sweep, which fetches only keys anyway, would not keep new deletions waiting behind old ones.
func (p *auditPoller) isQuietSince(servicenow.Stamp) bool {
	return p.board.recentCount() < p.conf.PageSize
}

// moved keeps a settled deletion a little longer, for the tables that poll less often.
func (p *auditPoller) moved(_ context.Context, mark emit.Mark) error {
	settled := mark.Settled
	if p.query.term != "" {
		settled = min(settled, p.certainBefore)
	}
	p.settled = max(p.settled, settled)
	p.board.dropBefore(p.settled - (p.conf.Instance.Window+1)/2 - servicenow.Seconds(4*p.slowest))
	p.board.update(func(s *auditState) {
		*s = auditState{answered: true, readable: true, head: mark.Position.Stamp, settled: p.settled, byClass: p.proof.byClass}
	})
	return nil
}
