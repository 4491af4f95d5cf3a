package scan

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	// leastReach leaves room for steps over hidden rows to overlap.
	leastReach = 4
	// reachLifetime is how soon a gateway that has begun to lower the limit is noticed.
	reachLifetime = 5 * time.Minute
)

// reach knows how many rows a page really covers. A gateway may lower sysparm_limit without a word, and a page that was
// cut so looks just like one with hidden rows. So a limit is trusted only as far as pages have shown it to hold.
type reach struct {
	mu sync.Mutex
	// shown is the most rows that a page is known to have covered, since shownAt.
	shown   int
	shownAt time.Time
	// everShown does not expire.
	everShown int
	// tested is the limit of the last measurement, and capped says that it found that limit lowered.
	tested   int
	testedAt time.Time
	capped   bool
}

func (r *reach) observe(limit int, answer servicenow.Page) {
	covered := len(answer.Rows)
	if answer.Filled {
		covered = limit
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.everShown = max(r.everShown, covered)
	if covered >= r.shown || time.Since(r.shownAt) > reachLifetime {
		r.shown, r.shownAt = covered, time.Now()
	}
}

func (r *reach) isShown(rows int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.shown >= rows
}

// of returns how many rows a page with a limit can be trusted to cover.
func (r *reach) of(limit int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Where hardly a row is visible nothing can be shown, and the smallest steps would take too long.
	assumed := min(servicenow.AssumedLimit, cmp.Or(r.tested, limit))
	switch {
	case r.capped:
		assumed = leastReach
	case r.everShown >= 2*leastReach:
		assumed = min(assumed, r.everShown)
	}
	return min(limit, max(r.shown, assumed))
}

// estimate returns how many it most likely covers.
func (r *reach) estimate(limit int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.capped {
		return min(limit, max(r.shown, leastReach))
	}
	return limit
}

func (r *reach) isTested() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tested > 0 && time.Since(r.testedAt) < reachLifetime
}

func (r *reach) setTested(limit int, capped bool, shown int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tested, r.testedAt, r.capped = limit, time.Now(), capped
	if capped {
		r.shown, r.shownAt = shown, time.Now()
	}
}

// measureReach looks for a lowered limit, unless it lately has. It reads the table's first page, and then from the offset
// where that ended, or further on past hidden rows, up to where it should have. A row there that the first page lacks,
// twice, was cut off.
func (s *Source) measureReach(ctx context.Context) error {
	if s.reach.isTested() {
		return nil
	}
	first := s.keysRequest("ORDERBY"+s.table.IDField, max(s.keysSize.limit(), 2*leastReach))
	shown, err := s.list(ctx, &first)
	if err != nil {
		return err
	}
	rows, capped := len(shown.Rows), false
	var behind servicenow.Page
	for offset := cmp.Or(rows, leastReach); !shown.Filled && len(behind.Rows) == 0 && offset < first.Limit; offset += max(rows, offset/2) {
		rest := first
		rest.Offset, rest.Limit = offset, first.Limit-offset
		if behind, err = s.list(ctx, &rest); err != nil {
			return err
		}
	}
	if lacksAny(shown, behind) {
		if shown, err = s.list(ctx, &first); err != nil {
			return err
		}
		capped = len(shown.Rows) <= rows && !shown.Filled && lacksAny(shown, behind)
	}
	s.reach.setTested(first.Limit, capped, max(rows, len(behind.Rows)))
	if capped {
		s.monitor.WarnOnce("something lowers sysparm_limit, most likely a gateway, so pages are short. No row is lost, but reading " +
			"takes more requests; let page_size through, or lower it to match")
	}
	return nil
}

func lacksAny(page, of servicenow.Page) bool {
	ids := make(map[string]bool, len(page.Rows))
	for _, row := range page.Rows {
		ids[row.Keys[idKey]] = true
	}
	return slices.ContainsFunc(of.Rows, func(row servicenow.Row) bool { return !ids[row.Keys[idKey]] })
}
