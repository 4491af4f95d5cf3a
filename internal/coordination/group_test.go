package coordination

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func hasEnded(lease *Lease) bool {
	select {
	case <-lease.Ended():
		return true
	default:
		return false
	}
}

func TestTablesSpreadEvenlyAndOnlyTheNecessaryOnesMove(t *testing.T) {
	r := newRig(t)
	a := r.start(tables(0, 12))
	r.awaitShares(map[*replica]int{a: 12})
	b := r.start(tables(0, 12))
	assert.Equal(t, 6, r.awaitShares(map[*replica]int{a: 6, b: 6}))
	c := r.start(tables(0, 12))
	assert.Equal(t, 4, r.awaitShares(map[*replica]int{a: 4, b: 4, c: 4}))
	a.stop()
	assert.Equal(t, 4, r.awaitShares(map[*replica]int{b: 6, c: 6}))
}

func TestARollingUpdateThatChangesTheTablesLeavesNoneUnreadOrReadTwice(t *testing.T) {
	r := newRig(t)
	old1, old2 := r.start(tables(0, 6)), r.start(tables(0, 6))
	r.awaitShares(map[*replica]int{old1: 3, old2: 3})
	new1 := r.start(tables(3, 9))
	r.awaitShares(map[*replica]int{old1: 3, old2: 3, new1: 3})
	old1.stop()
	r.await(func(c *assert.CollectT) { assert.Equal(c, 9, len(r.held(old2))+len(r.held(new1))) })
	new2 := r.start(tables(3, 9))
	old2.stop()
	r.awaitShares(map[*replica]int{new1: 3, new2: 3})
}

func TestATableMovesOnlyAfterItsOwnerHasReleasedIt(t *testing.T) {
	r := newRig(t)
	a := r.start(tables(0, 6))
	r.awaitShares(map[*replica]int{a: 6})
	a.handover.Lock()
	b, c := r.start(tables(0, 6)), r.start(tables(0, 6))
	r.await(func(collect *assert.CollectT) {
		bJoined, _ := b.Ready()
		cJoined, _ := c.Ready()
		assert.True(collect, bJoined && cJoined && slices.ContainsFunc(r.held(a), hasEnded))
	})
	for _, lease := range r.held(a) {
		assert.True(t, lease.Exclusive())
	}
	assert.Len(t, r.held(a), 6)
	a.handover.Unlock()
	r.awaitShares(map[*replica]int{a: 2, b: 2, c: 2})
}

func TestAReplicaThatIsCutOffStopsBeforeItsTablesMoveAndReturnsLater(t *testing.T) {
	r := newRig(t)
	a, b := r.start(tables(0, 4)), r.start(tables(0, 4))
	r.awaitShares(map[*replica]int{a: 2, b: 2})
	lost, kept := r.held(a), r.held(b)

	a.setCut(true)
	r.awaitShares(map[*replica]int{a: 0, b: 4})
	for _, lease := range lost {
		assert.Error(t, lease.Confirm(t.Context()))
	}
	assert.False(t, slices.ContainsFunc(kept, hasEnded), "the other replica's tables were interrupted")
	ready, problem := a.Ready()
	assert.False(t, ready)
	assert.ErrorContains(t, problem, "cannot join the consumer group replicas")

	a.setCut(false)
	r.awaitShares(map[*replica]int{a: 2, b: 2})
	ready, problem = a.Ready()
	assert.True(t, ready)
	assert.NoError(t, problem)
}

func TestTablesGoOnWhileARebalanceWaitsForADeadMember(t *testing.T) {
	r := newRig(t)
	a, dead := r.start(tables(0, 4)), r.start(tables(0, 4))
	r.awaitShares(map[*replica]int{a: 2, dead: 2})
	kept := r.held(a)
	dead.setCut(true)
	b := r.start(tables(0, 4))
	r.awaitShares(map[*replica]int{a: 2, b: 2})
	assert.False(t, slices.ContainsFunc(kept, hasEnded))
}

func TestALeaseHoldsBatchesBackAfterHalfASessionOfSilenceAndEndsAfterAWholeOne(t *testing.T) {
	g := NewGroup(Config{SessionTimeout: time.Hour, Scope: "test", Aliases: []string{"incident"}, Log: testLog{t}})
	lastHeard := func(ago time.Duration) { g.update(func() { g.renew(time.Now().Add(-ago)) }) }
	g.assign(assignment{topics: map[string]bool{"test.incident": true}, askedAt: time.Now()})
	lease, err := g.Acquire(t.Context(), "incident")
	require.NoError(t, err)

	lastHeard(40 * time.Minute)
	briefly, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	require.ErrorIs(t, lease.Confirm(briefly), context.DeadlineExceeded)
	lastHeard(0)
	require.NoError(t, lease.Confirm(t.Context()))

	// As after a pause: a heartbeat is answered before anything has noticed the gap.
	lastHeard(61 * time.Minute)
	lastHeard(0)
	assert.ErrorIs(t, lease.Confirm(t.Context()), errLeaseEnded)
	assert.False(t, lease.Exclusive())
}

func TestARefusalOfTheFirstJoinEndsTheRunWithItsRemedy(t *testing.T) {
	t.Run("a session that the broker finds too short", func(t *testing.T) {
		conf := newRig(t).config(tables(0, 1))
		conf.SessionTimeout = time.Second
		assert.ErrorContains(t, NewGroup(conf).Run(t.Context()), "set coordination.session_timeout")
	})
	t.Run("no right to the group", func(t *testing.T) {
		r := newRig(t)
		r.cluster.ControlKey(int16(kmsg.JoinGroup), func(request kmsg.Request) (kmsg.Response, error, bool) {
			response := request.ResponseKind().(*kmsg.JoinGroupResponse)
			response.ErrorCode = kerr.GroupAuthorizationFailed.Code
			return response, nil, true
		})
		assert.ErrorContains(t, NewGroup(r.config(tables(0, 1))).Run(t.Context()), "grant this client access to the consumer group")
	})
	t.Run("a group of real consumers", func(t *testing.T) {
		r := newRig(t)
		require.NoError(t, r.cluster.CreateTopic("orders", 1, nil))
		conf := r.config(tables(0, 1))
		consumer, err := kgo.NewClient(append(conf.Client, kgo.ConsumerGroup(conf.Group), kgo.ConsumeTopics("orders"))...)
		require.NoError(t, err)
		defer consumer.Close()
		r.await(func(c *assert.CollectT) {
			_, generation := consumer.GroupMetadata()
			assert.Positive(c, generation)
		})
		assert.ErrorContains(t, NewGroup(conf).Run(t.Context()), "something else consumes in this group")
	})
}
