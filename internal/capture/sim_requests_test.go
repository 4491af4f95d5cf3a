package capture_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// TestSimulationOfRequests adds commands that pause, resume, resend and cancel, and deletes that only a resend can bring. It takes
// TestSimulation's variables, and runs a tenth as many seeds.
func TestSimulationOfRequests(t *testing.T) {
	first, count := envNumber(t, "SIM_FIRST", 1), max(1, envNumber(t, "SIM_SEEDS", 500)/10)
	replay := envNumber(t, "SIM_SEED", 0)
	if replay != 0 {
		first, count = replay, 1
		oneAtATime(t)
	}
	var total commandCounts
	for seed := first; seed < first+count; seed++ {
		extras := extrasFor(seed)
		extras.Requests, extras.Resends = true, false
		s := simulate(t, seed, extras, replay != 0)
		if replay != 0 {
			t.Logf("%+v\n%s", s.plan, s.log.text())
		}
		if len(s.model.violations) > 0 {
			t.Errorf("SIM_SEED=%d: %s", seed, s.model.violations[0])
		}
		counts := s.commands.counts
		total.Pauses, total.Cancels, total.Ghosts = total.Pauses+counts.Pauses, total.Cancels+counts.Cancels, total.Ghosts+counts.Ghosts
	}
	t.Logf("%d seeds from %d: %+v", count, first, total)
	if count >= 20 {
		require.NotZero(t, min(total.Pauses, total.Cancels, total.Ghosts), "the seeds no longer reach one of the cases that they are for")
	}
}

func isInbox(key string) bool { return strings.HasSuffix(key, ".requests") }

func isCheckpoint(key string) bool { return strings.HasSuffix(key, "_on") }

// simCommands stores requests as a command does, so no crash of the reader excuses one.
type simCommands struct {
	random *rand.Rand
	inbox  *checkpoint.Inbox
	// keys are those of the checkpoints, by alias.
	keys    map[string]string
	resends []*commandResend
	// ghosts were deleted without audit, and have not been asked for yet.
	ghosts []ghost
	counts commandCounts
}

type commandCounts struct{ Pauses, Cancels, Ghosts int }

type commandResend struct {
	*modelResend
	id        string
	cancelled bool
	// ghost is the row that it has to delete, if any.
	ghost *ghost
}

type ghost struct {
	row *modelRow
	at  time.Time
}

// privateCache spares a command the wait for other writers, of which there are none.
type privateCache struct{ *memoryCache }

func (privateCache) IsPrivate(context.Context) bool { return true }

func (s *sim) openCommands() *simCommands {
	c := &s.commands
	if c.inbox != nil {
		return c
	}
	conf := s.connected()
	require.NoError(s.t, conf.Normalize())
	c.random, c.keys = rand.New(rand.NewPCG(s.seed, 3)), map[string]string{}
	c.inbox = &checkpoint.Inbox{Cache: privateCache{s.cache}, Key: conf.InboxKey(), Warnf: s.log.Warnf}
	for i := range conf.Tables {
		c.keys[conf.Tables[i].Alias] = conf.CheckpointKeyOf(&conf.Tables[i])
	}
	return c
}

func (s *sim) runCommand() {
	if !s.plan.Requests {
		return
	}
	c, ctx := s.openCommands(), s.t.Context()
	tables := s.plan.tables()
	table := tables[c.random.IntN(len(tables))]
	switch c.random.IntN(12) {
	case 0:
		c.counts.Pauses++
		s.trace("pause %s", table)
		require.NoError(s.t, c.inbox.Pause(ctx, c.keys[table]))
	case 1, 2:
		s.trace("resume %s", table)
		require.NoError(s.t, c.inbox.Resume(ctx, c.keys[table]))
	case 3, 4, 5:
		s.storeResend(s.model.newResend(), nil)
	case 6:
		s.cancelOne()
	case 7, 8:
		s.deleteUnaudited()
	}
	s.askForGhosts()
}

func (s *sim) storeResend(resend *modelResend, of *ghost) {
	c := &s.commands
	s.trace("resend %s %+v", resend.alias, resend.selection)
	ids, err := c.inbox.Resend(s.t.Context(), c.keys[resend.alias], resend.selection)
	require.NoError(s.t, err)
	c.resends = append(c.resends, &commandResend{modelResend: resend, id: ids[0], ghost: of})
}

func (s *sim) cancelOne() {
	c := &s.commands
	if len(c.resends) == 0 {
		return
	}
	resend := c.resends[len(c.resends)-1]
	if resend.ghost != nil {
		return
	}
	if _, err := c.inbox.Cancel(s.t.Context(), c.keys[resend.alias], resend.id); err != nil {
		require.ErrorIs(s.t, err, checkpoint.ErrNoSuchResend)
		return
	}
	s.trace("cancel %s %+v", resend.alias, resend.selection)
	c.counts.Cancels++
	resend.cancelled = true
	s.model.mu.Lock()
	defer s.model.mu.Unlock()
	// It may leave the checkpoint unfinished, and there it cannot be told from an equal one.
	for _, other := range s.model.resends {
		if other.alias == resend.alias {
			clear(other.unacked)
		}
	}
}

func (s *sim) deleteUnaudited() {
	m, c := s.model, &s.commands
	m.mu.Lock()
	defer m.mu.Unlock()
	row := m.pick(c.random, func(row *modelRow) bool { return isLive(row) && !row.lasting && !row.hidden && !row.restored })
	if row == nil {
		return
	}
	s.trace("delete %s without audit", row.id)
	s.in.Delete(row.class, row.id, fake.Unaudited())
	// For the model it went long ago: no audit owes its delete, or would notice a restore that kept its stamp.
	row.deleted, row.deletedAt, m.lastChange = true, s.in.Now().Add(-24*time.Hour), s.in.Now()
	c.ghosts = append(c.ghosts, ghost{row: row, at: time.Now()})
}

// askForGhosts waits, as a verify would, until no replica shows the row any more.
func (s *sim) askForGhosts() {
	c := &s.commands
	for len(c.ghosts) > 0 && time.Since(c.ghosts[0].at) > s.plan.Window+time.Second {
		next := c.ghosts[0]
		c.ghosts = c.ghosts[1:]
		c.counts.Ghosts++
		for _, table := range s.plan.tables() {
			if !next.row.isIn(table) {
				continue
			}
			selection := checkpoint.Selection{From: servicenow.Beginning, IDs: []string{next.row.id}, DeleteMissing: true}
			resend := &modelResend{alias: table, selection: selection}
			s.model.mu.Lock()
			s.model.resends = append(s.model.resends, resend)
			s.model.mu.Unlock()
			s.storeResend(resend, &next)
		}
	}
}

func (s *sim) endCommands() {
	if !s.plan.Requests {
		return
	}
	c := s.openCommands()
	for _, table := range s.plan.tables() {
		require.NoError(s.t, c.inbox.Resume(s.t.Context(), c.keys[table]))
	}
	for len(c.ghosts) > 0 {
		s.wait(time.Second)
		s.askForGhosts()
	}
}

func (s *sim) stateOf(resend *commandResend) (state checkpoint.ResendState) {
	standing, err := s.commands.inbox.Standing(s.t.Context(), s.commands.keys[resend.alias])
	require.NoError(s.t, err)
	if at := slices.IndexFunc(standing.Resends, func(r checkpoint.ResendState) bool { return r.ID == resend.id }); at >= 0 {
		return standing.Resends[at]
	}
	return state
}

func (s *sim) requestsEnded() bool {
	return !slices.ContainsFunc(s.commands.resends, func(resend *commandResend) bool {
		stage := s.stateOf(resend).Stage
		return stage == checkpoint.Stored || stage == checkpoint.Sending
	})
}

// checkRequests is "a stored resend is carried out, whatever happens to the reader".
func (s *sim) checkRequests() {
	m := s.model
	for _, resend := range s.commands.resends {
		if resend.cancelled {
			continue
		}
		state := s.stateOf(resend)
		if s.plan.Hidden && strings.Contains(state.Failure, "shows no rows") {
			continue // Every row of the table can be hidden for a time.
		}
		if state.Stage != checkpoint.Done {
			m.violate("%s: the resend of %+v is %q: %s", resend.alias, resend.selection, state.Stage, state.Failure)
			continue
		}
		for _, row := range m.rows {
			// A replica may not show a row yet.
			if s.plan.Lag == 0 && resend.unsent[row.id] && m.isOwed(resend.alias, row) {
				m.violate("%s: %s was not sent after the resend of %+v", resend.alias, row.id, resend.selection)
			}
		}
		if g := resend.ghost; g != nil && g.row.deleted && !g.row.restored && m.last[rowKey{resend.alias, g.row.id}] != gone {
			m.violate("%s: %s has gone and was asked for, but the output has n=%d", resend.alias, g.row.id, m.last[rowKey{resend.alias, g.row.id}])
		}
	}
	if s.plan.Requests && slices.ContainsFunc(s.process.Status(), func(status capture.Status) bool { return status.Phase == health.Paused }) {
		m.violate("a table is still paused")
	}
}

// checkResentDelete is "no replica or slow answer makes a resend delete a row whose latest version the output has".
func (r *modelRun) checkResentDelete(batch *emit.Batch, event emit.Event) {
	row := r.byID[event.ID]
	if batch.Resend == "" || event.Operation != emit.OpDelete || row.restored {
		return
	}
	if r.isOwed(batch.Table.Alias, row) && r.highest[rowKey{batch.Table.Alias, row.id}] == row.n {
		r.violate("%s: a resend deleted %s, which is there at n=%d", batch.Table.Alias, row.id, row.n)
	}
}
