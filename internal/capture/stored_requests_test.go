package capture_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/fake"
)

const (
	inboxKey = "servicenow.fake.service-now.invalid.requests"
	// goldenIDsKey holds the ids of the golden resend that is under way.
	goldenIDsKey = itemsKey + ".resend-Y4COLW4JVIDHGH4CM7IZDZ2M47"
)

// storeGoldenRequests leaves a paused table, with one resend done, one that has only a missing row left, and one not begun.
func storeGoldenRequests(r *rig) {
	goldenHistory(r)
	r.in.Delete(items, "old6", fake.Unaudited())
	r.wait(2 * time.Minute)
	for key, file := range map[string]string{
		itemsKey: "checkpoint-v1-requested.json", inboxKey: "requests-v1.json",
		itemsKey + ".resent": "receipts-v1.json", goldenIDsKey: "resend-ids-v1.json",
	} {
		r.cache.values[key] = golden(r.t, file)
	}
}

func TestVersionOneRequestsAreCarriedOut(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		storeGoldenRequests(r)
		run := r.start()
		r.wait(time.Minute)
		require.Equal(t, health.Paused, run.Status()[0].Phase)
		r.resume()
		r.wait(time.Minute)
		assert.ElementsMatch(t, []string{"delete old6", "read old2"}, summary(r.take()))
		assert.Equal(t, checkpoint.Done, r.stateOf("M2DH6ATSKFBNVFHDZPDDBEQC3Z").Stage)

		r.resume()
		ids, _, _ := r.cache.Get(r.t.Context(), goldenIDsKey)
		assert.Empty(t, ids, "the next edit clears away what has ended")
	})
}

func TestAResendWhoseIDsAreDamagedIsDropped(t *testing.T) {
	for _, ids := range []string{"", `{"version":1,"ids":["old1"]}`, `{"version":1,"ids":["old1","x^ORn=1"]}`, `{"version":2}`} {
		withRig(t, fake.Options{}, func(r *rig) {
			storeGoldenRequests(r)
			r.cache.values[goldenIDsKey] = []byte(ids)
			r.resume()
			require.NoError(t, r.export())
			assert.Equal(t, []string{"read old2"}, summary(r.take()))
			assert.Equal(t, checkpoint.Dropped, r.stateOf("Y4COLW4JVIDHGH4CM7IZDZ2M47").Stage)
		})
	}
}

func TestRequestsThatCannotBeReadStopNoTable(t *testing.T) {
	for stored, refusal := range map[string]error{`{"version":1,"tab`: nil, `{"version":2}`: checkpoint.ErrLaterRelease} {
		withRig(t, fake.Options{}, func(r *rig) {
			r.seed(1)
			r.cache.values[inboxKey] = []byte(stored)
			require.NoError(t, r.export())
			r.requireEachOnce("")
			assert.Contains(t, r.log.text(), "WARN Stored pauses and resends are ignored")
			assert.ErrorIs(t, r.command().Pause(r.t.Context(), items), refusal)
		})
	}
}

// slowCache takes a time before and after each operation.
type slowCache struct {
	checkpoint.Cache
	delay func() time.Duration
}

func (c slowCache) Get(ctx context.Context, key string) ([]byte, bool, error) {
	time.Sleep(c.delay())
	defer time.Sleep(c.delay())
	return c.Cache.Get(ctx, key)
}

func (c slowCache) Set(ctx context.Context, key string, value []byte) error {
	time.Sleep(c.delay())
	defer time.Sleep(c.delay())
	return c.Cache.Set(ctx, key, value)
}

func TestCommandsAtTheSameTimeLoseNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, log := &memoryCache{values: map[string][]byte{}}, &testLog{}
		var commands sync.WaitGroup
		ids := make([]string, 12)
		for i := range ids {
			random := rand.New(rand.NewPCG(uint64(i), 0))
			delay := func() time.Duration { return time.Duration(random.Int64N(int64(100 * time.Millisecond))) }
			inbox := &checkpoint.Inbox{Cache: slowCache{cache, delay}, Key: inboxKey, Warnf: log.Warnf}
			commands.Go(func() {
				assert.NoError(t, inbox.Pause(t.Context(), fmt.Sprint("table", i)))
				if stored, err := inbox.Resend(t.Context(), itemsKey, everyRow); assert.NoError(t, err) {
					ids[i] = stored[0]
				}
			})
		}
		commands.Wait()

		requests, err := (&checkpoint.Inbox{Cache: cache, Key: inboxKey}).Read(t.Context())
		require.NoError(t, err)
		assert.Len(t, requests.Tables[itemsKey].Resends, len(ids))
		for i, id := range ids {
			assert.True(t, requests.Tables[itemsKey].Has(id))
			assert.True(t, requests.Tables[fmt.Sprint("table", i)].IsPaused())
		}
		assert.Empty(t, log.text())
	})
}

func TestACommandTooSlowToRuleOutALossSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, log := slowCache{&memoryCache{values: map[string][]byte{}}, func() time.Duration { return time.Second }}, &testLog{}
		require.NoError(t, (&checkpoint.Inbox{Cache: cache, Key: inboxKey, Warnf: log.Warnf}).Pause(t.Context(), itemsKey))
		assert.Contains(t, log.text(), "may have been overwritten")
	})
}

func TestTheMostResendsOfTheMostIDsKeepEveryEntrySmall(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.seed(1)
		selection := everyRow
		for i := range checkpoint.MaxIDs {
			selection.IDs = append(selection.IDs, fmt.Sprintf("%032x", i))
		}
		selections := []checkpoint.Selection{selection}
		for len(selections) < checkpoint.MaxResends {
			selections = append(selections, named("a"))
		}
		inbox := &checkpoint.Inbox{Cache: privateCache{r.cache}, Key: inboxKey}
		ids, err := inbox.Resend(r.t.Context(), itemsKey, selections...)
		require.NoError(t, err)
		_, err = inbox.Resend(r.t.Context(), itemsKey, everyRow)
		require.ErrorIs(t, err, checkpoint.ErrTooManyResends)

		run := r.start()
		// They take their turns in any order.
		for waited := 0; waited < 200 && r.stateOf(ids[0]).Missing < checkpoint.MaxIDs; waited++ {
			r.wait(time.Second)
		}
		run.stop()
		require.Equal(t, checkpoint.MaxIDs, r.stateOf(ids[0]).Missing)
		assert.Less(t, len(r.cache.values[itemsKey]), 80_000)
		assert.Less(t, len(r.cache.values[inboxKey]), 20_000)
	})
}
