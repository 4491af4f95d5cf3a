package capture_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestAPermanentFailureEndsTheRunAndNamesItsCause(t *testing.T) {
	denyRange := func(field string, how fake.Denial) func(*rig) {
		return func(r *rig) {
			r.in.SetAccess(items, func(a *fake.Access) { a.NoRangeFields, a.QueryDenial = []string{field}, how })
		}
	}
	denyDictionary := func(r *rig) { r.in.SetAccess("sys_dictionary", func(a *fake.Access) { a.Denied = true }) }
	cases := map[string]struct {
		arrange func(*rig)
		cause   string
	}{
		"misspelt filter field": {func(r *rig) { r.filter("kind=a^knid=b") }, "knid, which does not exist"},
		"the same, when invalid queries give no rows": {func(r *rig) {
			r.in.Set(func(s *fake.Settings) { s.InvalidQueryNoRows = true })
			r.filter("knid=b")
		}, "knid"},
		"the same, without a dictionary": {func(r *rig) { denyDictionary(r); r.filter("knid=b") }, "knid"},
		"the same, on an empty table": {func(r *rig) {
			r.in.Define(itemTable("u_empty", ""))
			r.table().Name = "u_empty"
			r.filter("knid=b")
		}, "knid"},
		"hidden filter field": {func(r *rig) { r.in.HideField(items, "kind"); r.filter("kind=a") }, "may not read"},
		"misspelt field":      {func(r *rig) { r.table().Fields = []string{"knid"} }, "fields names knid"},
		"unknown table":       {func(r *rig) { r.table().Name = "u_itme" }, "table u_itme: the table does not exist"},
		"denied table":        {func(r *rig) { r.in.SetAccess(items, func(a *fake.Access) { a.Denied = true }) }, "may not access"},
		"wrong password":      {func(r *rig) { r.auth.Secrets.Password = "wrong" }, "auth.password"},
		"literals in the user's zone": {func(r *rig) {
			r.in.Set(func(s *fake.Settings) { s.UserZone, s.LiteralsInUserZone = time.FixedZone("", -8*3600), true })
		}, "time zone to UTC"},
		"stamp range forbidden": {denyRange("sys_updated_on", fake.QueryForbidden), "query_range"},
		"stamp range dropped":   {denyRange("sys_updated_on", fake.TermDropped), "query_range"},
		"stamp range empty":     {denyRange("sys_updated_on", fake.NoRows), "query_range"},
		"id range dropped":      {denyRange("sys_id", fake.TermDropped), "query_range"},
		"id range empty":        {denyRange("sys_id", fake.NoRows), "query_range"},
		"id order ignored":      {denyRange("sys_id", fake.OrderIgnored), "query_range"},
		"cache unreachable":     {func(r *rig) { r.cache.down = true }, "cannot read the checkpoint"},
		"cache read-only":       {func(r *rig) { r.cache.readOnly = true }, "cannot write the checkpoint"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			withRig(t, fake.Options{}, func(r *rig) {
				r.seed(50)
				c.arrange(r)
				run := r.start()
				r.wait(10 * time.Second)
				require.True(t, run.ended())
				require.ErrorContains(t, run.err, c.cause)
				assert.Empty(t, r.take())
				assert.False(t, r.in.LockedOut())
			})
		})
	}
}

func TestOneBadTableIsParkedWhileTheOthersGoOnAndRejoinsWhenMended(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		for _, name := range []string{"u_denied", "u_other"} {
			r.in.Define(itemTable(name, ""))
			r.in.Seed(name, fake.Seeding{Rows: 3})
			r.conf.Tables = append(r.conf.Tables, capture.TableConfig{Name: name})
		}
		r.seed(3)
		r.in.SetAccess("u_denied", func(a *fake.Access) { a.Denied = true })
		require.ErrorContains(t, r.export(), "table u_denied")
		assert.Len(t, r.take(), 6)

		run := r.start()
		id := r.in.Insert("u_other", nil)
		r.wait(time.Minute)
		assert.Equal(t, []string{id}, idsOf(r.take()))
		assert.Equal(t, health.Parked, run.Status()[1].Phase)
		assert.Contains(t, r.log.text(), "ERROR Table u_denied: parked")

		r.in.SetAccess("u_denied", func(a *fake.Access) { a.Denied = false })
		r.wait(10 * time.Minute)
		assert.Len(t, r.take(), 3)
		assert.Equal(t, health.Following, run.Status()[1].Phase)
	})
}

func TestRangeRightsLostWhileRunningLoseNoRow(t *testing.T) {
	for _, how := range []fake.Denial{fake.QueryForbidden, fake.TermDropped, fake.NoRows} {
		withRig(t, fake.Options{}, func(r *rig) {
			r.seed(5)
			run := r.start()
			r.wait(time.Hour)
			r.take()
			r.in.SetAccess(items, func(a *fake.Access) { a.NoRangeFields, a.QueryDenial = []string{"sys_updated_on"}, how })
			id := r.in.Insert(items, nil)
			r.wait(time.Hour)
			require.True(t, run.ended(), how)
			require.ErrorContains(t, run.err, "query_range")

			r.in.SetAccess(items, func(a *fake.Access) { a.NoRangeFields = nil })
			require.NoError(t, r.export())
			assert.Equal(t, []string{id}, idsOf(r.take()))
		})
	}
}

func TestAnOutageHoldsTheTableAndShowsAsNotReady(t *testing.T) {
	outages := map[string]func(in *fake.Instance, on bool){
		"hibernation": func(in *fake.Instance, on bool) {
			in.SetFaults(map[bool]fake.Hook{true: fake.Sometimes(1, 1, fake.Fault{Kind: fake.Hibernating})}[on])
		},
		"an hour's Retry-After": func(in *fake.Instance, on bool) {
			in.SetFaults(map[bool]fake.Hook{true: fake.Next(1, fake.Fault{Kind: fake.RateLimited, RetryAfter: time.Hour})}[on])
		},
		"changed password": func(in *fake.Instance, on bool) {
			in.Set(func(s *fake.Settings) { s.Password = map[bool]string{true: "rotated", false: fake.Password}[on] })
		},
	}
	for name, set := range outages {
		t.Run(name, func(t *testing.T) {
			withRig(t, fake.Options{}, func(r *rig) {
				r.seed(1)
				run := r.start()
				r.wait(time.Minute)
				r.take()
				set(r.in, true)
				id := r.in.Insert(items, nil)
				r.wait(15 * time.Minute)
				ready, outage := run.Ready()
				assert.False(t, ready)
				require.Error(t, outage)
				assert.False(t, r.in.LockedOut())
				assert.Greater(t, run.Status()[0].Lag, 14*time.Minute)

				set(r.in, false)
				r.wait(time.Hour)
				assert.Equal(t, []string{id}, idsOf(r.take()))
				ready, _ = run.Ready()
				assert.True(t, ready)
			})
		})
	}
}

func TestRowsHiddenByAMissingRoleArriveOnceItIsGranted(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		ids := r.seed(30)
		r.in.Hide(items, ids...)
		r.start()
		r.wait(time.Hour)
		assert.Contains(t, r.log.text(), "ACLs hide them all")
		r.in.Unhide(items, ids...)
		r.wait(time.Minute)
		r.requireEachOnce("")
	})
}

func TestAnEmptyTableIsProbedWhenItsFirstRowArrives(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.in.Set(func(s *fake.Settings) { s.UserZone, s.LiteralsInUserZone = time.FixedZone("", 3600), true })
		run := r.start()
		r.wait(time.Hour)
		ready, _ := run.Ready()
		assert.True(t, ready)
		assert.Less(t, run.Status()[0].Lag, 10*time.Second)

		r.in.Insert(items, nil)
		r.wait(time.Minute)
		require.True(t, run.ended())
		require.ErrorContains(t, run.err, "UTC")
	})
}

func TestOneWildDateHeaderSkipsNothing(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.seed(1)
		r.start()
		r.wait(time.Minute)
		r.take()
		r.in.Set(func(s *fake.Settings) { s.ClockOffset = 24 * time.Hour })
		r.wait(5 * time.Second)
		r.in.Set(func(s *fake.Settings) { s.ClockOffset = 0 })
		id := r.in.Insert(items, nil)
		r.wait(time.Minute)
		assert.Equal(t, []string{id}, idsOf(r.take()))
	})
}
