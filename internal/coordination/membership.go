package coordination

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/wait"
)

// Run keeps this process in the group until ctx ends, and then leaves it, so stop the tables first. It fails only when
// the settings are wrong, and only before the first join: later on, the same refusals are waited out.
func (g *Group) Run(ctx context.Context) error {
	// This loop does the retrying, and can say meanwhile what is wrong.
	client, err := kgo.NewClient(append(slices.Clip(g.conf.Client), kgo.RequestRetries(2))...)
	if err != nil {
		return err
	}
	defer client.Close()
	m := &member{conf: &g.conf, client: client}
	defer m.leave(ctx)

	// Requests can hang, so the end of a term is watched for apart from them.
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() {
		for wait.Sleep(ctx, g.conf.heartbeatInterval()/2) == nil {
			g.mu.Lock()
			g.expire()
			g.mu.Unlock()
		}
	})

	for ctx.Err() == nil {
		err := g.rebalance(ctx, m)
		if err == nil {
			err = g.stay(ctx, m)
		}
		switch {
		case ctx.Err() != nil, err == nil, errors.Is(err, kerr.RebalanceInProgress):
		case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.IllegalGeneration):
			if errors.Is(err, kerr.UnknownMemberID) {
				m.id = ""
			}
			g.expelled()
		default:
			if fatal := g.failed(err); fatal != nil {
				return fatal
			}
			_ = wait.Sleep(ctx, g.conf.heartbeatInterval())
		}
	}
	return nil
}

// rebalance gets an assignment. Tables that stay are read throughout, so it goes on sending heartbeats while it waits.
func (g *Group) rebalance(ctx context.Context, m *member) error {
	waiting, stop := context.WithCancel(ctx)
	var beating sync.WaitGroup
	if before := *m; before.id != "" {
		beating.Go(func() {
			for wait.Sleep(waiting, g.conf.heartbeatInterval()) == nil {
				sent := time.Now()
				if errors.Is(before.heartbeat(waiting), kerr.RebalanceInProgress) {
					g.extend(sent)
				}
			}
		})
	}
	given, err := m.joinAndSync(ctx, g.claims())
	stop()
	beating.Wait()
	if err == nil {
		g.assign(given)
	}
	return err
}

// stay sends heartbeats until it is time to join again. It rides out failures that leave the membership alone.
func (g *Group) stay(ctx context.Context, m *member) error {
	ticker := time.NewTicker(g.conf.heartbeatInterval())
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-g.released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
		sent := time.Now()
		switch err := m.heartbeat(ctx); {
		case err == nil:
			g.update(func() { g.renew(sent) })
		case errors.Is(err, kerr.RebalanceInProgress):
			g.extend(sent)
			return err
		case ctx.Err() != nil, errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.IllegalGeneration):
			return err
		default:
			_ = g.failed(err) // never fatal once joined
		}
	}
}
