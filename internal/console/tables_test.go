package console_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestAResendWaitsInSightWhileItsTableIsPaused(t *testing.T) {
	withRig(t, func(r *rig) {
		ids := r.instance.Seed(items, fake.Seeding{Rows: 5})
		p := r.start()
		require.EqualValues(r, 5, p.after(time.Minute).Rows)
		p.post("pause", `{"table": "u_item"}`)
		kept := p.post("resend", fmt.Sprintf(`{"table": "u_item", "ids": [%q, %q]}`, ids[0], ids[1]))
		cancelled := p.post("resend", `{"table": "u_item", "since": "4 March 1990"}`)
		assert.Len(r, p.after(time.Hour).Snapshots, 2)

		p.post("cancel", fmt.Sprintf(`{"table": "u_item", "id": %q}`, cancelled))
		table := p.after(2 * time.Second)
		require.Len(r, table.Snapshots, 1)
		assert.Equal(r, kept, table.Snapshots[0].ID)
		assert.Equal(r, "paused", table.Phase)
		assert.Empty(r, table.Problems)

		p.post("resume", `{"table": "u_item"}`)
		table = p.after(time.Minute)
		assert.EqualValues(r, 7, table.Rows)
		assert.Empty(r, table.Snapshots)
		var standing checkpoint.Standing
		p.get("requests?table=u_item", &standing)
		require.Len(r, standing.Resends, 1)
		assert.Equal(r, checkpoint.Done, standing.Resends[0].Stage)
	})
}

func TestARequestThatCannotBeMeantSendsNothingAndSaysWhy(t *testing.T) {
	withRig(t, func(r *rig) {
		r.instance.Seed(items, fake.Seeding{Rows: 5})
		p := r.start()
		for _, c := range []struct {
			route, body string
			code        int
			says        string
		}{
			{"resend", ``, 400, "no table is named"},
			{"resend", `table=u_item`, 400, "send one JSON object"},
			{"resend", `{"table": "u_item"`, 400, "unexpected EOF"},
			{"resend", `{"table": "u_item"} {"ids": ["a"]}`, 400, "goes on after"},
			{"resend", `{"table": "u_item", "id": "a"}`, 400, `unknown field \"id\"`},
			{"resend", `{"table": "u_item", "ids": []}`, 400, "ids is empty"},
			{"resend", `{"table": "u_item", "since": "01/02/2026"}`, 400, "ambiguous"},
			{"resend", `{"table": "u_item", "ids": [` + strings.Repeat(`"a",`, 300_000) + `"a"]}`, 413, "1 MiB"},
			{"resend", `{"table": "u_items"}`, 404, "no table"},
			{"pause", `{"table": "u_item", "stream": "other"}`, 404, "no table"},
			{"cancel", `{"table": "u_item", "id": "none"}`, 404, "no such resend"},
			{"reject-held", `{}`, 404, "no such output"},
		} {
			answer := call(p.console, http.MethodPost, c.route, c.body)
			assert.Equal(r, c.code, answer.Code, "%.60s", c.body)
			assert.Contains(r, answer.Body.String(), c.says)
		}
		assert.EqualValues(r, 5, p.after(time.Minute).Rows)
	})
}

func TestTheMostIDsThatAResendTakesFitInItsBody(t *testing.T) {
	withRig(t, func(r *rig) {
		p := r.start()
		p.post("pause", `{"table": "u_item"}`)
		ids := make([]string, checkpoint.MaxIDs)
		for i := range ids {
			ids[i] = fmt.Sprintf(`"%032x"`, i)
		}
		p.post("resend", `{"table": "u_item", "ids": [`+strings.Join(ids, ", ")+`]}`)
		assert.Equal(r, checkpoint.MaxIDs, p.after(2 * time.Second).Snapshots[0].Total)
	})
}

func TestAnAliasInTwoStreamsNeedsItsStream(t *testing.T) {
	withRig(t, func(r *rig) {
		r.instance.Seed(items, fake.Seeding{Rows: 1})
		p := r.newProcess()
		p.read("b", nil)
		p.read("a", nil)
		assert.Equal(r, http.StatusConflict, call(p.console, http.MethodPost, "pause", `{"table": "u_item"}`).Code)
		p.post("pause", `{"table": "u_item", "stream": "b"}`)
		time.Sleep(time.Minute)
		tables := p.report().Tables
		assert.Equal(r, []string{"a following", "b paused"}, []string{tables[0].Stream + " " + tables[0].Phase, tables[1].Stream + " " + tables[1].Phase})
	})
}

func TestAChangeThatCannotBeStoredFailsWithoutTheCachesLogin(t *testing.T) {
	withRig(t, func(r *rig) {
		r.instance.Seed(items, fake.Seeding{Rows: 1})
		p := r.start()
		time.Sleep(time.Minute)
		r.cache.failure.Store(new(errors.New("dial redis://admin:hunter2@cache.example:6379: refused")))
		answer := call(p.console, http.MethodPost, "pause", `{"table": "u_item"}`)
		assert.Equal(r, http.StatusServiceUnavailable, answer.Code)
		problem := p.onlyProblem(time.Minute)
		assert.Equal(r, "checkpoint", problem.Part)
		for _, text := range []string{answer.Body.String(), problem.Message} {
			assert.Contains(r, text, "redis://[hidden]@cache.example:6379: refused")
		}
	})
}

func TestCallersWithoutATokenReadTheCacheOneAtATime(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cache.beforeGet = func(string) { time.Sleep(time.Second) }
		p := r.start()
		took := func(callers int) time.Duration {
			began := time.Now()
			var calls sync.WaitGroup
			for range callers {
				calls.Go(func() {
					assert.Equal(r, http.StatusOK, call(p.console, http.MethodGet, "requests?table=u_item", "").Code)
				})
			}
			calls.Wait()
			return time.Since(began)
		}
		assert.Equal(r, 10*took(1), took(10))
	})
}
