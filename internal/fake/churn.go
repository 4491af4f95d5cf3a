package fake

import (
	"context"
	"time"
)

// Churn describes live changes. Those that are not inserts or deletes are updates.
type Churn struct {
	Table       string
	PerSecond   float64
	InsertShare float64
	DeleteShare float64
	LateShare   float64 // the share of changes that commit LateBy after their stamp
	LateBy      time.Duration
	// TimeField is the column that each change sets to its own time in RFC 3339 form, for measuring delay.
	// Empty is correlation_display, where the table has it.
	TimeField string
}

// StartChurn changes rows in the background until stop is called. No change is made after stop returns.
func (in *Instance) StartChurn(c Churn) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	started := time.Now()
	go func() {
		defer close(done)
		for made := 0; c.PerSecond > 0 && ctx.Err() == nil; made++ {
			due := started.Add(time.Duration(float64(made+1) / c.PerSecond * float64(time.Second)))
			if sleep(ctx, time.Until(due)) {
				in.ChurnOnce(c)
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// ChurnOnce makes one random change.
func (in *Instance) ChurnOnce(c Churn) {
	defer in.lock()()
	t, how := in.mustTable(c.Table), in.newChange(nil)
	if in.random.Float64() < c.LateShare {
		how.delay = c.LateBy
	}
	if c.TimeField == "" && t.byName["correlation_display"] != nil {
		c.TimeField = "correlation_display"
	}
	values := Row{}
	if c.TimeField != "" {
		values[c.TimeField] = time.Now().UTC().Format(time.RFC3339Nano)
	}
	sample := sampleValues(t, in.random.IntN(templates), in.now())
	target, roll := in.randomRow(t), in.random.Float64()
	insert := target == nil || roll < c.InsertShare
	for name, value := range sample {
		if t.byName[name] != nil && name != c.TimeField && (insert || name == "state" || name == "active" || name == "assigned_to") {
			values[name] = value
		}
	}
	switch {
	case insert:
		in.insert(t, values, how)
	case roll < c.InsertShare+c.DeleteShare:
		in.delete(target, how)
	default:
		in.update(t, target.id, values, how)
	}
}

// randomRow returns a row to write to, or nil.
func (in *Instance) randomRow(t *table) *Record {
	x := t.index(idColumn)
	r, found := x.Min()
	if !found {
		return nil
	}
	x.AscendGreaterOrEqual(&Record{id: in.newID()}, func(next *Record) bool {
		r = next
		return false
	})
	return in.lockRow(t, r.id)
}
