package capture_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
)

// untilInSecond waits for the next moment that lies so far into a second of the instance's clock.
func (r *rig) untilInSecond(offset time.Duration) {
	r.wait((offset - time.Duration(r.in.Now().Nanosecond()) + time.Second) % time.Second)
}

func TestARowThatNeverRestsIsSentAtEachPoll(t *testing.T) {
	const seconds = 180
	withRig(t, quickAnswers(), func(r *rig) {
		id := r.seed(1)[0]
		r.following()
		r.untilInSecond(time.Millisecond)
		last := time.Now()
		for n := range seconds {
			r.in.Update(items, id, fake.Row{"n": strconv.Itoa(n + 1)})
			r.wait(time.Second)
		}
		r.wait(time.Hour)

		sent := 0
		for _, event := range r.take() {
			assert.LessOrEqual(t, event.at.Sub(last), capture.DefaultPollInterval+time.Second)
			assert.Greater(t, event.ModCount, sent)
			last, sent = event.at, event.ModCount
		}
		assert.Equal(t, seconds, sent)
	})
}

func TestAChangeArrivesAtTheNextPollAndOnlyOnce(t *testing.T) {
	withRig(t, quickAnswers(), func(r *rig) {
		r.table().PollInterval = time.Second
		r.seed(1)
		r.untilInSecond(600 * time.Millisecond) // where polls then fall
		r.following()
		// Each id sorts before the last, so a position inside the second would have passed it.
		inserted := map[string]time.Time{}
		for i := range 100 {
			inserted[r.in.Insert(items, orderedIDs(100-i))] = time.Now()
			r.wait(130 * time.Millisecond)
		}
		r.wait(time.Hour)
		events := r.take()
		assert.Len(t, events, len(inserted))
		for _, event := range events {
			assert.Less(t, event.at.Sub(inserted[event.ID]), 1200*time.Millisecond)
		}
	})
}

func TestATablesFirstBurstOfChangesArrivesInOnePoll(t *testing.T) {
	withRig(t, quickAnswers(), func(r *rig) {
		r.table().PollInterval, r.table().Start.Now = time.Second, true // No row has shown yet what a page should hold.
		r.seed(1)
		r.untilInSecond(600 * time.Millisecond) // where polls then fall
		r.start()
		r.wait(time.Minute)
		r.untilInSecond(time.Millisecond)
		for range 50 {
			r.in.Insert(items, nil)
		}
		r.wait(time.Second)
		assert.Len(t, r.take(), 50)
		r.wait(time.Hour)
		assert.Empty(t, r.take())
	})
}

func TestASecondWriteUnderTheSameVersionIsSent(t *testing.T) {
	for name, c := range map[string]struct{ noModCount, restart bool }{
		"with one mod count": {}, "with none": {noModCount: true}, "across a restart": {restart: true},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, quickAnswers(), func(r *rig) {
				r.table().PollInterval = time.Second
				if c.noModCount {
					r.in.HideField(items, "sys_mod_count")
				}
				ids, run, raced := r.seed(10), r.following(), 0
				for _, id := range ids {
					r.untilInSecond(time.Millisecond)
					r.in.Update(items, id, fake.Row{"n": "first"})
					r.wait(990 * time.Millisecond)
					raced += len(r.take())
					r.in.Update(items, id, fake.Row{"n": "second"}, fake.Racing())
					if c.restart {
						run.stop()
						r.wait(300 * time.Millisecond)
						run = r.start()
					}
					r.wait(twoPolls)
					events := r.take()
					require.NotEmpty(t, events)
					assert.Equal(t, "second", events[len(events)-1].field("n"))
				}
				assert.NotZero(t, raced, "no poll fell between two writes")
				r.wait(time.Hour)
				assert.Empty(t, r.take())
			})
		})
	}
}
