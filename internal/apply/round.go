package apply

// minShare is the fewest requests worth a call of their own.
const minShare = 5

// round spreads the queue over the slots, since the instance runs the items of a call one after another. Slots come free one by
// one, so it keeps a share until each has had it. Calls would otherwise dwindle with the queue.
type round struct {
	slots       int
	share, left int
}

// next returns how much weight the next call should take, given what is queued and what is under way.
func (r *round) next(capacity Capacity, queued, underWay int) int {
	perSlot := func(weight int) int { return (weight + r.slots - 1) / r.slots }
	if r.left == 0 || perSlot(queued) > r.share {
		r.share, r.left = perSlot(queued), r.slots
	}
	r.left--
	// No slot gets more than its part of all the work, or others would stand idle.
	return min(capacity.Items, max(minShare, min(max(r.share, capacity.Worthwhile), perSlot(queued+underWay))))
}
