package tail

import "context"

// fewRows is the most unsettled rows that a thrifty poll fetches again.
const fewRows = 200

// Economy says how a poll may save requests. Neither way loses a row.
type Economy struct {
	// Thrifty fetches a few rows again rather than list them apart, and proves the end of a range only to settle it.
	Thrifty bool
	// Unproven settles nothing, because a probe is overdue: a query that has been denied since the last one looks like a
	// quiet table.
	Unproven bool
}

// PollWith is Poll under an economy. It reports whether the table had a newer change than any before.
func (r *Rows) PollWith(ctx context.Context, economy Economy) (changed bool, err error) {
	r.follower.economy = economy
	before, _ := r.conf.Emitter.Newest()
	err = r.Poll(ctx)
	after, _ := r.conf.Emitter.Newest()
	return after > before, err
}

// HasFewUnsettled reports whether one page holds all the rows that are not settled, with room to spare.
func (r *Rows) HasFewUnsettled() bool {
	return r.conf.Emitter.RemembersAtMost(min(fewRows, r.conf.Source.PageSize()/2))
}

// IsBehind reports whether the table has a backlog in the audit, which it gets a page at a time.
func (d *Deletes) IsBehind() bool { return d.board.hasBacklogFrom(d.settled.Stamp) }
