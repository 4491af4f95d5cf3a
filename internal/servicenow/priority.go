package servicenow

import (
	"context"
	"time"
)

// Priority says how urgent a request is when it has to wait for a slot.
type Priority int

// The priorities, from the most urgent. Writes, and anything that states none, are PriorityLive.
const (
	PriorityLive Priority = iota
	PriorityDelete
	// PriorityLate is for looking over time that has been read once, and for catching up on a backlog.
	PriorityLate
	PrioritySnapshot
)

// patience is how long a request lets more urgent ones pass. Past that it keeps its place, so that none starves.
var patience = [...]time.Duration{PriorityDelete: 2 * time.Second, PriorityLate: 5 * time.Second, PrioritySnapshot: 30 * time.Second}

type priorityKey struct{}

// WithPriority sets the priority of all requests that are made under the returned context.
func WithPriority(ctx context.Context, priority Priority) context.Context {
	return context.WithValue(ctx, priorityKey{}, priority)
}

// PriorityOf returns what WithPriority set.
func PriorityOf(ctx context.Context) Priority {
	priority, _ := ctx.Value(priorityKey{}).(Priority)
	return priority
}
