package tail

import (
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// pageLifetime lets tables that start a little apart, or work at different speeds, share one reading.
const pageLifetime = 15 * time.Minute

// auditPage is a page of the audit that is past the window. It is never modified.
type auditPage struct {
	from, until checkpoint.Position
	deletions   []deletion
	readAt      time.Time
}

// leadsOnFrom compares ids only for equality, since their order is the instance's.
func (s *auditPage) leadsOnFrom(at checkpoint.Position) bool {
	beginsBefore := s.from.Stamp < at.Stamp || s.from == checkpoint.Position{Stamp: at.Stamp}
	endsAfter := s.until.Stamp > at.Stamp || (s.until.Stamp == at.Stamp && s.until.ID != "" && at.ID == "")
	return s.from == at || (beginsBefore && endsAfter)
}

// backlog keeps the older pages of the audit that one table has asked for, so that the others need not read them again.
type backlog struct {
	pages     []*auditPage // in the order in which they were read
	deletions int
	wanted    []checkpoint.Position
}

func (b *backlog) find(at checkpoint.Position) *auditPage {
	for _, s := range slices.Backward(b.pages) {
		if s.leadsOnFrom(at) {
			return s
		}
	}
	return nil
}

// nextGap takes the next request that is still open. Its gap ends at limit, or where a page that is there begins.
func (b *backlog) nextGap(limit servicenow.Stamp) (from, until checkpoint.Position, wanted bool) {
	for len(b.wanted) > 0 {
		from, b.wanted = b.wanted[0], b.wanted[1:]
		if from.Stamp >= limit || b.find(from) != nil {
			continue
		}
		until = checkpoint.Position{Stamp: limit}
		for _, s := range b.pages {
			if s.from.Stamp > from.Stamp && s.from.Stamp < until.Stamp {
				until = s.from
			}
		}
		return from, until, true
	}
	return from, until, false
}

func (b *backlog) add(s *auditPage, capacity int) {
	b.pages, b.deletions = append(b.pages, s), b.deletions+len(s.deletions)
	b.expire(capacity)
}

// expire keeps the newest page whatever its size, since a table is waiting for it.
func (b *backlog) expire(capacity int) {
	for len(b.pages) > 0 {
		oldest := b.pages[0]
		if time.Since(oldest.readAt) < pageLifetime && (b.deletions <= capacity || len(b.pages) == 1) {
			return
		}
		b.deletions -= len(oldest.deletions)
		b.pages[0], b.pages = nil, b.pages[1:]
	}
}
