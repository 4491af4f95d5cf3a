package apply

import "slices"

// packer divides the queue into calls, for one dispatch.
type packer struct {
	queue    []*queued
	capacity Capacity
	// locked holds the locks of the calls under way, and gets those of each new one.
	locked map[string]bool
	// reserved holds the locks of the oldest request while it waits for one, or younger ones could overtake it for ever.
	reserved []string
	byLock   map[string][]*queued
	taken    map[*queued]bool
}

// parcel is a call that is being filled.
type parcel struct {
	items         []*queued
	weight, bytes int
}

func newPacker(queue []*queued, capacity Capacity, locked map[string]bool) *packer {
	p := &packer{queue: queue, capacity: capacity, locked: locked, byLock: map[string][]*queued{}, taken: map[*queued]bool{}}
	for _, item := range queue {
		for _, lock := range item.req.Locks {
			p.byLock[lock] = append(p.byLock[lock], item)
		}
	}
	if len(queue) > 0 && p.isLockedOut(queue[0]) {
		p.reserved = queue[0].req.Locks
	}
	return p
}

// next returns the requests of a call of about that weight, or none if all that are left wait for a lock.
func (p *packer) next(share int) []*queued {
	var call parcel
	for _, item := range p.queue {
		if call.weight >= share {
			break
		}
		p.addWithRelatives(&call, item)
	}
	for _, item := range call.items {
		for _, lock := range item.req.Locks {
			p.locked[lock] = true
		}
	}
	return call.items
}

// left returns the requests that no call has taken.
func (p *packer) left() []*queued {
	return slices.DeleteFunc(p.queue, func(item *queued) bool { return p.taken[item] })
}

// addWithRelatives also adds the requests that share a lock with the item, beyond the share, since no other call could take them.
func (p *packer) addWithRelatives(call *parcel, item *queued) {
	from := len(call.items)
	p.addIfItFits(call, item)
	for i := from; i < len(call.items); i++ {
		for _, lock := range call.items[i].req.Locks {
			for _, relative := range p.byLock[lock] {
				p.addIfItFits(call, relative)
			}
			delete(p.byLock, lock)
		}
	}
}

func (p *packer) addIfItFits(call *parcel, item *queued) {
	if p.taken[item] || !p.hasRoom(call, item) || p.isLockedOut(item) {
		return
	}
	p.taken[item] = true
	call.items, call.weight, call.bytes = append(call.items, item), call.weight+item.req.weight(), call.bytes+len(item.req.Body)
}

// hasRoom keeps requests that have been in failed calls apart from those that have not.
func (p *packer) hasRoom(call *parcel, item *queued) bool {
	if len(call.items) == 0 {
		return true
	}
	return item.company == call.items[0].company && len(call.items) < item.company &&
		call.weight+item.req.weight() <= p.capacity.Items && call.bytes+len(item.req.Body) <= p.capacity.Bytes
}

func (p *packer) isLockedOut(item *queued) bool {
	return slices.ContainsFunc(item.req.Locks, func(lock string) bool { return p.locked[lock] || slices.Contains(p.reserved, lock) })
}
