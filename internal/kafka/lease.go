package kafka

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/snconnect/snconnect/internal/wait"
)

// lease is the time for which the group cannot have evicted a member. franz-go tells of an eviction only when the
// coordinator does, which for a process that was frozen or cut off is after others have taken its partitions.
type lease struct {
	member string // the id that the group gave
	term   time.Duration

	mu    sync.Mutex
	until time.Time
}

func (l *lease) holds() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.until)
}

func (l *lease) set(until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.until = until
}

// leaseTerm leaves a third of the time to an eviction for the last writes to land.
func (c *Consumer) leaseTerm(client *kgo.Client) time.Duration {
	return min(client.OptValue(kgo.SessionTimeout).(time.Duration), c.cfg.RebalanceTimeout) * 2 / 3
}

// keepLease sends heartbeats of its own until ctx ends, since franz-go does not show the answers to its.
func (c *Consumer) keepLease(ctx context.Context, client *kgo.Client) {
	for term := c.leaseTerm(client); wait.Sleep(ctx, term/5) == nil; {
		c.mu.Lock()
		asked, began := c.lease, time.Now()
		c.mu.Unlock()
		if asked == nil {
			continue
		}
		confirmed := c.isMember(ctx, client, asked.member, term/2)
		c.mu.Lock()
		if confirmed && c.lease == asked {
			c.renew(asked, began)
		}
		c.mu.Unlock()
	}
}

func (c *Consumer) isMember(ctx context.Context, client *kgo.Client, member string, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req := kmsg.NewPtrHeartbeatRequest()
	req.Group, req.InstanceID, req.MemberID = c.cfg.Group, instanceID(client), member
	_, req.Generation = client.GroupMetadata()
	resp, err := req.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	return err == nil || errors.Is(err, kerr.RebalanceInProgress)
}

func instanceID(client *kgo.Client) *string {
	if id := client.OptValue(kgo.InstanceID).(string); id != "" {
		return &id
	}
	return nil
}

// renew takes the time at which the group was asked. The caller holds mu.
func (c *Consumer) renew(l *lease, asked time.Time) {
	l.set(asked.Add(l.term))
	for p := range c.partitions {
		c.schedule(p)
	}
}

// endLease is for good: a later membership gets a new one. The caller holds mu.
func (c *Consumer) endLease() {
	if c.lease != nil {
		c.lease.set(time.Time{})
		c.lease = nil
	}
}
