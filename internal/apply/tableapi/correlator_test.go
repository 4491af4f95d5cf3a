package tableapi_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestBusinessKeyOfSeveralColumns(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		r.conf.CorrelationFields = []string{"correlation_display", "correlation_id"}
		upsert := func(source, id string) tableapi.Message {
			return r.message("upsert", `{"correlation_display":%q,"correlation_id":%q,"state":2}`, source, id)
		}
		a1 := r.In.Insert("incident", fake.Row{"correlation_display": "a", "correlation_id": "1"})
		b2 := r.In.Insert("incident", fake.Row{"correlation_display": "b", "correlation_id": "2"})
		results := r.Write(upsert("A", "1"), upsert("a", "2"), upsert("b", "1"), upsert("b", "1"), upsert("a", ""), upsert("a", "1,2"))
		var outcomes []apply.Outcome
		for _, result := range results {
			outcomes = append(outcomes, result.Outcome)
		}
		assert.Equal(r, []apply.Outcome{apply.Updated, apply.Created, apply.Created, apply.Updated, apply.Rejected, apply.Created}, outcomes)
		assert.Equal(r, []string{a1, results[2].SysID}, []string{results[0].SysID, results[3].SysID})
		assert.ErrorContains(r, results[4].Err, "no value for correlation_fields correlation_id")
		assert.Empty(r, r.In.Writes("incident", b2))
	})
}

func TestOneIgnoredColumnOfAKeyHoldsAndChangesNothing(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.CorrelationFields = []string{"correlation_display", "correlation_id"}
		bystander := r.In.Insert("incident", fake.Row{"correlation_display": "a", "correlation_id": "other"})
		r.access(func(a *fake.Access) { a.NoMatchFields, a.QueryDenial = []string{"correlation_id"}, fake.TermDropped })
		time.AfterFunc(time.Hour, func() { r.access(func(a *fake.Access) { a.NoMatchFields = nil }) })
		const body = `{"correlation_display":"a","correlation_id":"%d"}`
		assert.Equal(r, map[apply.Outcome]int{apply.Created: 2}, applytest.Tally(r.Write(r.message("upsert", body, 1), r.message("upsert", body, 2))))
		assert.Empty(r, r.In.Writes("incident", bystander))
		assert.NotZero(r, r.Warned("ignores look-ups by correlation_id"))
	})
}

func TestBusinessKeyMayHoldAReference(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.CorrelationFields, r.conf.References = []string{"caller_id"}, map[string]string{"caller_id": "email"}
		r.conf.OnUnresolvedReference = tableapi.UnresolvedDrop
		r.user("pat@example.com")
		const body = `{"caller_id":"pat@example.com","state":2}`
		results := r.Write(r.message("upsert", body), r.message("upsert", body), r.message("delete", body),
			r.message("upsert", `{"caller_id":"nobody@example.com","state":2}`))
		assert.Equal(r, map[apply.Outcome]int{apply.Created: 1, apply.Updated: 1, apply.Deleted: 1, apply.Rejected: 1}, applytest.Tally(results))
		assert.Equal(r, apply.ClassUnresolvedReference, results[3].Class, "part of a key cannot be dropped")
	})
}

func (r *rig) upserts(keys int) (messages []tableapi.Message) {
	for n := range keys {
		messages = append(messages, r.message("upsert", `{"correlation_id":"key %d","state":2}`, n))
	}
	return messages
}

func TestUpsertsShareLookUps(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		r.conf.CorrelationFields = []string{"correlation_id"}
		r.In.Set(func(s *fake.Settings) { s.Latency.PerRequest = 100 * time.Millisecond })
		assert.Equal(r, map[apply.Outcome]int{apply.Created: 200}, applytest.Tally(r.Write(r.upserts(200)...)))
		assert.Equal(r, map[apply.Outcome]int{apply.Updated: 200, apply.Created: 200}, applytest.Tally(r.Write(r.upserts(400)...)))
		assert.LessOrEqual(r, r.lookups("incident"), 12)
	})
}

// The instance is the one that the benchmark models.
func TestUpsertsWithReferencesKeepUpWithPlainCreates(t *testing.T) {
	const records, callers, perBatch = 2048, 1000, 1024
	withAndWithoutBatches(t, func(r *rig) {
		r.conf.CorrelationFields = []string{"correlation_id"}
		r.conf.References = map[string]string{"caller_id": "email", "assignment_group": "name"}
		for n := range callers {
			r.user(fmt.Sprint(n, "@example.com"))
		}
		r.In.Set(func(s *fake.Settings) {
			s.Latency = fake.Latency{PerRequest: 100 * time.Millisecond, PerWrite: 50 * time.Millisecond, Slots: 8}
		})
		r.Write(r.creates(perBatch)...) // until batches have grown to their size
		timed := func(message func(n int) tableapi.Message) time.Duration {
			began, batch := time.Now(), []tableapi.Message{}
			for n := range records {
				if batch = append(batch, message(n)); len(batch) == perBatch {
					require.Equal(r, map[apply.Outcome]int{apply.Created: perBatch}, applytest.Tally(r.Write(batch...)))
					batch = nil
				}
			}
			return time.Since(began)
		}
		plain := timed(func(int) tableapi.Message { return r.creates(1)[0] })
		upserts := timed(func(n int) tableapi.Message {
			return r.message("upsert", `{"correlation_id":"%d","caller_id":"%d@example.com","assignment_group":"Network"}`, n, n%callers)
		})
		r.Logf("creates took %v, upserts %v", plain, upserts)
		assert.Greater(r, plain.Seconds()/upserts.Seconds(), 0.7)
	})
}

func TestASharedLookUpHidesNoDoubt(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.CorrelationFields = []string{"correlation_id"}
		insert := func(key string) string { return r.In.Insert("incident", fake.Row{"correlation_id": key}) }
		insert("key 0")
		insert("key 1")
		insert("key 1")
		assert.Equal(r, apply.ClassSeveralMatches, r.Write(r.upserts(3)...)[1].Class)
		r.In.Hide("incident", insert("key 3"))
		assert.ErrorContains(r, r.Write(r.upserts(5)...)[3].Err, "may not read it")
		assert.Equal(r, 6, r.In.Count("incident"))
	})
}

func TestAnAnswerThatHasWaitedIsNotUsed(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.CorrelationFields, r.Slots = []string{"correlation_id"}, 1
		r.FailNextWrite(fake.Fault{Delay: 20 * time.Second})
		time.AfterFunc(time.Second, func() { r.In.Insert("incident", fake.Row{"correlation_id": "key 1"}) })
		assert.Equal(r, apply.Updated, r.Write(r.upserts(2)...)[1].Outcome)
	})
}

func TestQueryNoDomainReachesOtherDomains(t *testing.T) {
	for _, everywhere := range []bool{false, true} {
		run(t, fmt.Sprint(everywhere), func(r *rig) {
			r.conf.CorrelationFields, r.conf.QueryNoDomain = []string{"correlation_id"}, everywhere
			r.In.Set(func(s *fake.Settings) { s.Domain = "ours" })
			r.In.Insert("incident", fake.Row{"correlation_id": "a", "sys_domain": "theirs"})
			results := r.Write(r.message("patch", `{"correlation_id":"a","state":2}`), r.message("delete", `{"correlation_id":"a"}`))
			want := map[bool]map[apply.Outcome]int{true: {apply.Updated: 1, apply.Deleted: 1}, false: {apply.Rejected: 1, apply.NotFound: 1}}
			assert.Equal(r, want[everywhere], applytest.Tally(results))
		})
	}
}

func TestFlatteningIsBounded(t *testing.T) {
	var children strings.Builder
	for n := range 40_000 {
		fmt.Fprintf(&children, `"c%d":1,`, n)
	}
	for want, key := range map[string]string{"over 255 bytes": strings.Repeat("k", 400_000), "over 10000 fields": "u"} {
		run(t, want, func(r *rig) {
			r.conf.OnNested, r.conf.OnUnknownField = tableapi.NestedFlatten, tableapi.UnknownDrop
			result := r.one("", `{"state":2,%q:{%s"last":1}}`, key, children.String())
			require.ErrorContains(r, result.Err, want)
			assert.Less(r, len(result.Err.Error()), 500)
		})
	}
}

func TestAnAmountWithItsCurrencyIsNotReportedAsDropped(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.table, r.conf.Tables = "service_offering", []string{"service_offering"}
		result := r.one("", `{"price":"EUR;12.50"}`)
		assert.Equal(r, "12.50", r.In.Get(r.table, result.SysID)["price"])
		assert.Empty(r, result.Dropped)
	})
}

func TestRecordMadeAfterTheSharedLookUpIsNotReportedMissing(t *testing.T) {
	for operation, want := range map[string]apply.Outcome{"patch": apply.Updated, "delete": apply.Deleted} {
		run(t, operation, func(r *rig) {
			r.conf.CorrelationFields, r.Slots = []string{"correlation_id"}, 1
			r.In.Insert("incident", fake.Row{"correlation_id": "slow"})
			r.FailNextWrite(fake.Fault{Delay: 4 * time.Second})
			time.AfterFunc(2*time.Second, func() { r.In.Insert("incident", fake.Row{"correlation_id": "late"}) })
			results := r.Write(r.message("patch", `{"correlation_id":"slow","state":2}`),
				r.message(operation, `{"correlation_id":"late","state":2}`))
			assert.Equal(r, want, results[1].Outcome)
		})
	}
}
