package cmdbapi_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestMessagesShareCallsOfUpTo500Items(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		r.Slots = 2
		results := r.Write(r.messages(1000, func(n int) string { return membership(server(n), cluster(n, "")) })...)
		assert.Equal(r, map[apply.Outcome]int{apply.Created: 1000}, applytest.Tally(results))
		assert.Equal(r, 500, slices.Max(r.calls()))
		assert.Less(r, len(r.calls()), 20)
	})
}

func TestCallsShrinkToWhatASlowInstanceDoesWithinTheSettleTime(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		r.Slots = 1
		r.In.Set(func(s *fake.Settings) { s.Latency.PerWrite = 100 * time.Millisecond })
		r.Write(r.messages(300, func(n int) string { return server(n) })...)
		assert.InDelta(r, 44, slices.Max(r.calls()[1:]), 2)
	})
}

func TestABatchTooLargeForOneRoundOfCallsKeepsEverySlotBusy(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		const count, perItem = 512, 100 * time.Millisecond
		r.In.Set(func(s *fake.Settings) { s.Latency.PerWrite = perItem })
		r.Write(r.messages(count, func(n int) string { return server(n) })...) // It shows the instance's speed.
		began := time.Now()
		r.Write(r.messages(count, func(n int) string { return server(n) })...)
		assert.Less(r, time.Since(began), count*perItem/8*11/10)
	})
}

func TestOneKeyIsNeverTwiceInACall(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		r.Write(r.Message("k", server(1)), r.Message("k", server(2)), r.Message("", server(3)), r.Message("", server(3)))
		assert.Equal(r, []int{2, 2}, r.calls())
	})
}

func TestRelationsAndReferencesStayWithTheirItems(t *testing.T) {
	withEachReading(t, func(r *rig) {
		const count = 30
		var want []string
		results := r.Write(r.messages(count, func(n int) string {
			want = append(want, fmt.Sprintf("app%d>host%[1]d", n))
			return fmt.Sprintf(`{"items":[
				{"className":"cmdb_ci_appl","internal_id":"a","values":{"name":"app%d"}},
				{"className":"sys_user_group","internal_id":"g","values":{"name":"team%d"},"sys_object_source_info":{"source_native_key":"t%[2]d"}},
				{"className":"cmdb_ci_linux_server","internal_id":"h","values":{"name":"host%[1]d"}}],
				"relations":[{"parent_id":"a","child":2,"type":"Runs on::Runs"}],
				"referenceItems":[{"referenced":"g","referencedBy":"h","referenceField":"support_group"}]}`, n, n%3)
		})...)
		assert.Equal(r, map[apply.Outcome]int{apply.Created: count}, applytest.Tally(results))
		assert.ElementsMatch(r, want, r.links())
		hosts, groups := r.byName(servers), r.byName("sys_user_group")
		for n := range count {
			assert.Equal(r, groups[fmt.Sprint("team", n%3)]["sys_id"], hosts[fmt.Sprint("host", n)]["support_group"])
		}
		assert.Len(r, r.calls(), 3)
	})
}

func TestASharedCIIsCreatedOnceAndStillSharesCalls(t *testing.T) {
	withEachReading(t, func(r *rig) {
		r.Started()
		var partitions sync.WaitGroup
		for p := range 3 {
			batch := r.messages(40, func(n int) string { return membership(server(100*p+n), cluster(n%4, "")) })
			partitions.Go(func() {
				time.Sleep(time.Duration(p) * 30 * time.Millisecond)
				assert.Equal(r, map[apply.Outcome]int{apply.Created: 40}, applytest.Tally(r.Write(batch...)))
			})
		}
		partitions.Wait()
		assert.Len(r, r.byName(clusters), 4)
		assert.Len(r, r.links(), 120)
		if !strings.HasSuffix(r.Name(), "no_deduplication") {
			assert.Len(r, r.calls(), 8)
		}
	})
}

func TestASharedCIStaysLockedWhileALostCallMayBeRunning(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		r.FailNextWrite(fake.Fault{Kind: fake.BadGateway, RunsAfter: 950 * time.Millisecond})
		first, second := r.Message("", membership(server(1), cluster(1, ""))), r.Message("", membership(server(2), cluster(1, "")))
		var partitions sync.WaitGroup
		partitions.Go(func() { r.Write(first) })
		time.Sleep(time.Second)
		r.Write(second)
		partitions.Wait()
		assert.Equal(r, 1, r.In.Count(clusters))
	})
}

func TestChangesToASharedCIKeepTheirOrderAcrossKeys(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		r.In.SetFaults(fake.When(fake.Request.IsWrite, fake.Sometimes(1, 0.3, fake.LostAnswers()...)))
		r.Write(r.messages(60, func(n int) string { return membership(server(n), cluster(1, strconv.Itoa(n/10))) })...)
		assert.Equal(r, []string{"0", "1", "2", "3", "4", "5"}, r.history(r.byName(clusters)["cluster1"]["sys_id"], "comments"))
		assert.Less(r, len(r.calls()), 30)
	})
}

func TestItemsThatTheInstanceMayMergeKeepTheirOrder(t *testing.T) {
	const lookup = `{"className":"cmdb_ci_server","values":{"os":"first"},"lookup":[{"className":"cmdb_serial_number","values":{"serial_number":"S"}}]}`
	hosted := `{"items":[` + server(1, `"os":"first"`) + `,` + cluster(1, "") + `],"relations":[{"parent":0,"child":1,"type":"Hosted on::Hosts"}]}`
	for name, pair := range map[string][2]string{
		"by name":   {server(1, `"os":"first"`), `{"className":"cmdb_ci_server","values":{"name":"WEB1","os":"last"}}`},
		"by serial": {server(1, `"serial_number":"S","os":"first"`), server(2, `"serial_number":"S","os":"last"`)},
		"by lookup": {lookup, `{"className":"cmdb_ci_server","values":{"os":"last"},"lookup":[{"className":"cmdb_serial_number","values":{"serial_number":"S"}}]}`},
		"dependent": {hosted, `{"className":"cmdb_ci_server","values":{"name":"web1","os":"last"}}`},
	} {
		with(t, switches{}, func(r *rig) {
			r.FailNextWrite(fake.Fault{Kind: fake.Unavailable})
			r.Write(r.Message("a", pair[0]), r.Message("b", pair[1]))
			require.Equal(r, 1, r.In.Count("cmdb_ci_server"), name)
			assert.Equal(r, []string{"first", "last"}, r.history(r.In.Rows("cmdb_ci_server")[0]["sys_id"], "os"), name)
		})
	}
}

func TestNamesakesOnDifferentHostsAreDifferentCIsAndShareCallsWhereThatIsSafe(t *testing.T) {
	for _, c := range []struct {
		isKeyed, isMerged bool
		mostCalls         int
	}{{mostCalls: 8}, {isKeyed: true, mostCalls: 8}, {isKeyed: true, isMerged: true, mostCalls: 8}, {isMerged: true, mostCalls: 40}} {
		with(t, switches{MergesNamesakes: c.isMerged}, func(r *rig) {
			r.Write(r.messages(40, func(n int) string {
				return tomcatOn(server(n), map[bool]string{true: fmt.Sprint("app-", n)}[c.isKeyed], "9")
			})...)
			assert.Equal(r, 40, r.In.Count("cmdb_ci_appl"), "%+v", c)
			assert.LessOrEqual(r, len(r.calls()), c.mostCalls, "%+v", c)
		})
	}
}

func TestAnApplicationKeepsItsOrderWithinItsHost(t *testing.T) {
	for _, nativeKeys := range [][2]string{{}, {"app-1", ""}, {"app-1", "app-2"}} {
		with(t, switches{}, func(r *rig) {
			r.Write(r.Message("a", tomcatOn(server(1), nativeKeys[0], "9")), r.Message("b", tomcatOn(server(1), nativeKeys[1], "10")))
			require.Equal(r, 1, r.In.Count("cmdb_ci_appl"), nativeKeys)
			assert.Equal(r, []string{"9", "10"}, r.history(r.In.Rows("cmdb_ci_appl")[0]["sys_id"], "version"), nativeKeys)
		})
	}
}

func TestANackedMessageStopsOnlyThoseThatItsReplayWouldOverwrite(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		results := r.WriteTo(nil,
			r.Message("", membership(`{"className":"cmdb_ci_server","values":{}}`, cluster(1, "old"))),
			r.Message("", membership(server(2), cluster(1, "old"))),
			r.Message("", membership(server(3), cluster(1, "new"))),
			r.Message("", membership(server(4), cluster(1, "old"))),
			r.Message("", membership(server(5), cluster(2, "new"))))
		var outcomes []apply.Outcome
		for _, result := range results {
			outcomes = append(outcomes, result.Outcome)
		}
		assert.Equal(r, []apply.Outcome{apply.Rejected, apply.Created, apply.Skipped, apply.Skipped, apply.Created}, outcomes)
	})
}

func TestACallThatACrashedProcessLeftHasTimeToEnd(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		claim := applytest.NewLoan().Claim(new(string))
		_, err := r.Started().WriteClaimed(r.Context(), []apply.Message{r.Message("", server(1))}, []apply.Claim{claim}, nil)
		require.NoError(r, err)
		assert.GreaterOrEqual(r, r.writes()[0].Time.Sub(claim.TakenOver()), r.Policy.SettleTime)
	})
}
