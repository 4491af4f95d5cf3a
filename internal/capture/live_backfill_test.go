package capture_test

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func TestChangesAndDeletesFlowDuringABackfill(t *testing.T) {
	for name, c := range map[string]struct {
		parallelism, slots int
		within             time.Duration
	}{
		"with slots to spare": {0, 0, twoPolls},
		// A poll, the audit and the look-up behind a delete may each wait for a page to end, but for no queued page.
		"with more workers than slots": {16, 2, twoPolls + 3*slowPage},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, slowPages(), func(r *rig) {
				r.table().PageSize, r.table().Deletes = 100, capture.DeletesTombstone
				r.conf.BackfillParallelism, r.limits.MaxConcurrent = c.parallelism, c.slots
				ids := r.in.Seed(items, fake.Seeding{Rows: 20_000, Values: orderedIDs})
				r.in.Delete(items, ids[0], fake.At(r.in.Now().Add(-time.Hour)))
				run := r.start()
				r.wait(time.Minute)

				inserted, updated, deleted := r.in.Insert(items, nil), ids[19_998], ids[19_999]
				r.in.Update(items, updated, nil)
				r.in.Delete(items, deleted)
				r.wait(c.within)
				events := r.take()
				want := []string{"insert " + inserted, "update " + updated, "delete " + deleted}
				assert.ElementsMatch(t, want, summary(changesAmong(events)))
				status := run.Status()[0]
				assert.Equal(t, health.Backfilling, status.Phase)
				assert.Less(t, status.BackfillShare, 0.9)
				assert.LessOrEqual(t, status.Lag, c.within, "the lag is that of live changes")

				r.wait(time.Hour)
				rest := r.take()
				assert.Empty(t, changesAmong(rest))
				assert.NotContains(t, idsOf(rest), updated)
				assert.NotContains(t, idsOf(rest), deleted)
				assert.Len(t, slices.Compact(slices.Sorted(slices.Values(idsOf(append(events, rest...))))), len(ids))
				assert.Equal(t, health.Following, run.Status()[0].Phase)
			})
		})
	}
}

func TestAPageThatChangesHaveOvertakenSendsNoStaleRow(t *testing.T) {
	const window = 20 * time.Second
	for name, delay := range map[string]time.Duration{"inside the window": 15 * time.Second, "slower than the window": 4 * window} {
		t.Run(name, func(t *testing.T) {
			withRig(t, fake.Options{}, func(r *rig) {
				r.table().Deletes, r.conf.LateCommitWindow = capture.DeletesTombstone, window
				ids := r.seed(3)
				var delayed atomic.Bool
				instance := r.transport
				r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
					resp, err := instance.RoundTrip(req)
					params := req.URL.Query()
					wholePage := params.Get("sysparm_fields") == "" && params.Get("sysparm_limit") != "1"
					if err == nil && wholePage && asksForOldRows(params.Get("sysparm_query")) && !delayed.Swap(true) {
						r.in.Update(items, ids[0], nil)
						r.in.Delete(items, ids[1])
						time.Sleep(delay)
						resp.Header.Set("Date", r.in.Now().Format(http.TimeFormat))
					}
					return resp, err
				})
				r.start()
				r.wait(time.Hour)
				events := summary(r.take())
				require.ElementsMatch(t, []string{"update " + ids[0], "delete " + ids[1], "read " + ids[2]}, events)
				assert.Equal(t, "read "+ids[2], events[2], "the changes came first")
			})
		})
	}
}

func TestASlowResendSendsNoVersionOlderThanAnotherHasSent(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.conf.LateCommitWindow, r.table().PollInterval = 5*time.Second, 30*time.Second
		id := r.seed(2)[0]
		var delay atomic.Int64
		instance := r.transport
		r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := instance.RoundTrip(req)
			if err == nil && strings.Contains(req.URL.Query().Get("sysparm_query"), "sys_idIN") {
				time.Sleep(time.Duration(delay.Swap(0)))
				resp.Header.Set("Date", r.in.Now().Format(http.TimeFormat))
			}
			return resp, err
		})
		run := r.following()
		resendSlowly := func(by time.Duration) {
			delay.Store(int64(by))
			r.resend(run, checkpoint.Selection{From: servicenow.Beginning, IDs: []string{id}})
			r.wait(2 * time.Second)
		}
		// The row changes and goes between two polls, so the tail never sees it.
		resendSlowly(80 * time.Second)
		r.in.Update(items, id, fake.Row{"n": "newer"})
		resendSlowly(70 * time.Second)
		r.in.Delete(items, id)
		r.wait(time.Hour)
		events := r.take()
		require.Equal(t, []string{"read " + id}, summary(events))
		assert.Equal(t, "newer", events[0].field("n"))
	})
}

func TestAFormatOneCheckpointFromMidBackfillRepeatsNothing(t *testing.T) {
	// Rows up to old1, and old4 and old5, have been sent. Nothing at or after the cut has.
	const state = `{"owner":{"epoch":1,"token":"BAIZQCGFRUM42E7IVJRGKTOGZH"},"selection":{"table":"u_item","id_field":"sys_id"},` +
		`"shape":"fields [], display_value false, exclude_reference_link true, schema_mode raw",` +
		`"backfill":{"from":"0001-01-01 00:00:00","cut":"1999-12-31 23:51:00","ranges":[` +
		`{"after":{"stamp":"1970-01-01 00:00:00","id":"old5"}},` +
		`{"after":{"stamp":"1970-01-01 00:00:00","id":"old1"},"until":{"stamp":"1970-01-01 00:00:00","id":"old3"}}],` +
		`"planned":true,"rows":4,"total":7},` +
		`"rows":{"position":{"stamp":"1999-12-31 23:51:00"},"settled":"1999-12-31 23:51:00","slice_seconds":5},` +
		`"deletes":{"position":{"stamp":"1999-12-31 23:51:00"},"settled":"1999-12-31 23:51:00","slice_seconds":5}}`
	withRig(t, fake.Options{}, func(r *rig) {
		goldenHistory(r)
		r.cache.values[itemsKey] = fmt.Appendf(nil, `{"version":1,"checksum":"%08x","state":%s}`, crc32.ChecksumIEEE([]byte(state)), state)
		r.in.Update(items, "old0", nil)
		r.in.Update(items, "old3", nil)
		r.wait(time.Hour)
		require.NoError(t, r.export())
		want := []string{"read old2", "read old6", "update old0", "update old3", "update recent", "delete old7"}
		assert.ElementsMatch(t, want, summary(r.take()))
		require.NoError(t, r.export())
		assert.Empty(t, r.take())
	})
}

func TestABackfillStoppedAgainAndAgainAmongChangesRepeatsNothing(t *testing.T) {
	withRig(t, slowPages(), func(r *rig) {
		r.table().PageSize = 100
		ids := r.seed(3000)
		for i := range 5 {
			run := r.start()
			r.in.Update(items, ids[i], nil)
			r.wait(slowPage + 1500*time.Millisecond)
			require.Equal(t, health.Backfilling, run.Status()[0].Phase)
			run.stop()
		}
		require.NoError(t, r.export())
		versions := map[string]int{}
		events := r.take()
		for _, event := range events {
			last, sent := versions[event.ID]
			require.True(t, !sent || event.ModCount > last, "%s came again", event.ID)
			versions[event.ID] = event.ModCount
		}
		assert.Len(t, versions, len(ids))
		assert.Len(t, changesAmong(events), 5)
	})
}

func TestAnExportSendsARowThatLeavesItsBackfillWithinTheSecondOfAPoll(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		id := r.seed(4)[0]
		r.in.SetFaults(func(req fake.Request) fake.Fault {
			if strings.Contains(req.Query, "ISEMPTY") && r.in.Get(items, id)["n"] != "moved" {
				time.Sleep(5*time.Second + 200*time.Millisecond) // just past the second poll
				r.in.Update(items, id, fake.Row{"n": "moved"})
			}
			return fake.Fault{}
		})
		require.NoError(t, r.export())
		r.requireEachOnce("")
	})
}
