package applytest

import (
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/fake"
)

// faults returns a hook for bad answers at random, and for everything while down returns a fault.
func (s *Simulation[M]) faults(down func() fake.Fault) fake.Hook {
	writeFaults := slices.Concat(fake.ReadFaults(), fake.LostAnswers(), fake.LostAnswers(), []fake.Fault{
		{Kind: fake.EmptyBody, AfterCommit: true}, {Kind: fake.NullBody, AfterCommit: true}, {Kind: fake.RowWithoutID, AfterCommit: true},
		{Kind: fake.Reset, AfterCommit: true, CommitDelay: 3 * time.Second}, {Kind: fake.BadGateway, AfterCommit: true, CommitDelay: 4 * time.Second},
		{Kind: fake.BadGateway, RunsAfter: 2 * time.Second}, {Kind: fake.Reset, RunsAfter: 4 * time.Second},
		{CommitDelay: 2 * time.Second}, {Delay: 20 * time.Second},
	})
	rate := 0.3 * s.Float64()
	reads, writes := fake.Sometimes(s.Seed, rate/2, fake.ReadFaults()...), fake.Sometimes(s.Seed+1, rate, writeFaults...)
	var late lateBatches
	return func(req fake.Request) fake.Fault {
		if fault := down(); fault.Kind != "" {
			return fault
		}
		if req.IsRead() {
			return reads(req)
		}
		return late.limit(req, writes(req))
	}
}

// lateBatches keeps the delays of a batch and of its items from adding up to more than settle_time, beyond which nothing is promised.
type lateBatches struct {
	mu           sync.Mutex
	runningUntil time.Time
}

func (l *lateBatches) limit(req fake.Request, fault fake.Fault) fake.Fault {
	l.mu.Lock()
	defer l.mu.Unlock()
	if req.IsBatch() && fault.RunsAfter > 0 {
		fault.RunsAfter, l.runningUntil = min(fault.RunsAfter, 2*time.Second), time.Now().Add(apply.DefaultPolicy.SettleTime)
	}
	if req.InBatch && time.Now().Before(l.runningUntil) {
		fault.Delay, fault.CommitDelay = 0, 0
	}
	return fault
}

// scheduleTrouble spoils answers at random, and breaks the instance in one way for a while.
func (s *Simulation[M]) scheduleTrouble() {
	start := time.Now().Add(s.UpTo(10 * time.Second))
	end := start.Add(s.UpTo(10 * time.Minute))
	var fault fake.Fault
	toggle := func(bool) {}
	switch s.IntN(10) {
	case 0:
		toggle = func(on bool) { s.In.Set(func(settings *fake.Settings) { settings.RoleRevoked = on }) }
	case 1:
		toggle = s.DenyWrites
	case 2:
		toggle = func(on bool) {
			s.In.Set(func(settings *fake.Settings) {
				settings.Password = map[bool]string{true: "changed", false: fake.Password}[on]
			})
		}
	case 3:
		fault = fake.Fault{Kind: fake.RateLimited, RetryAfter: time.Minute}
	case 4, 5:
		fault.Kind = []fake.FaultKind{fake.Hibernating, fake.Unavailable, fake.BadGateway, fake.Reset}[s.IntN(4)]
	}
	on, off := time.AfterFunc(time.Until(start), func() { toggle(true) }), time.AfterFunc(time.Until(end), func() { toggle(false) })
	s.Cleanup(func() { on.Stop(); off.Stop() })
	s.In.SetFaults(s.faults(func() fake.Fault {
		if now := time.Now(); now.After(start) && now.Before(end) {
			return fault
		}
		return fake.Fault{}
	}))
}
