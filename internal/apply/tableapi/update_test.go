package tableapi_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func (r *rig) writeMethods() (methods []string) {
	for _, req := range r.In.Requests() {
		if req.IsWrite() {
			methods = append(methods, req.Method)
		}
	}
	return methods
}

func TestOperationPicksTheMethod(t *testing.T) {
	const known, other = `{"sys_id":"a","state":2}`, `{"sys_id":"b","state":2}`
	for name, c := range map[string]struct {
		message tableapi.Message
		put     bool
		methods []string
		outcome apply.Outcome
	}{
		"no id":             {message: tableapi.Message{Body: []byte(`{"state":2}`)}, methods: []string{"POST"}, outcome: apply.Created},
		"id in the body":    {message: tableapi.Message{Body: []byte(known)}, methods: []string{"PATCH"}, outcome: apply.Updated},
		"id in both":        {message: tableapi.Message{SysID: " A", Body: []byte(known)}, put: true, methods: []string{"PUT"}, outcome: apply.Updated},
		"patch despite put": {message: tableapi.Message{Operation: "Patch", Body: []byte(known)}, put: true, methods: []string{"PATCH"}, outcome: apply.Updated},
		"put":               {message: tableapi.Message{Operation: "PUT", Body: []byte(known)}, methods: []string{"PUT"}, outcome: apply.Updated},
		"tombstone":         {message: tableapi.Message{Tombstone: true, TombstoneID: "a"}, methods: []string{"DELETE"}, outcome: apply.Deleted},
		"delete of nothing": {message: tableapi.Message{Operation: "delete", SysID: "b"}, methods: []string{"DELETE"}, outcome: apply.NotFound},
		"insert":            {message: tableapi.Message{Operation: "insert", Body: []byte(other)}, methods: []string{"PATCH", "POST"}, outcome: apply.Created},
		"the input's row": {
			message: tableapi.Message{RowID: "b", RowOperation: "read", Body: []byte(other)}, methods: []string{"PATCH", "POST"}, outcome: apply.Created,
		},
		"the input's delete": {
			message: tableapi.Message{RowID: "a", RowOperation: "delete", Body: []byte(`{"sys_id":"a"}`)}, methods: []string{"DELETE"}, outcome: apply.Deleted,
		},
		"another row's delete": {
			message: tableapi.Message{RowID: "b", RowOperation: "delete", Body: []byte(known)}, methods: []string{"PATCH"}, outcome: apply.Updated,
		},
		"ids that differ":      {message: tableapi.Message{SysID: "b", Body: []byte(known)}, outcome: apply.Rejected},
		"tombstone to create":  {message: tableapi.Message{Operation: "create", Tombstone: true, SysID: "a"}, outcome: apply.Rejected},
		"tombstone without id": {message: tableapi.Message{Tombstone: true}, outcome: apply.Rejected},
		"empty, no tombstone":  {message: tableapi.Message{SysID: "a"}, outcome: apply.Rejected},
		"nothing but an id":    {message: tableapi.Message{Operation: "upsert", Body: []byte(`{"sys_id":"b"}`)}, outcome: apply.Rejected},
		"no such operation":    {message: tableapi.Message{Operation: "merge", Body: []byte(known)}, outcome: apply.Rejected},
	} {
		run(t, name, func(r *rig) {
			r.In.Insert("incident", fake.Row{"sys_id": "a"})
			if c.message.Table = "incident"; c.put {
				r.conf.UpdateMethod = tableapi.Put
			}
			assert.Equal(r, c.outcome, r.Write(c.message)[0].Outcome)
			assert.Equal(r, c.methods, r.writeMethods())
		})
	}
}

func TestNotFoundPolicies(t *testing.T) {
	for policy, want := range map[tableapi.NotFoundPolicy]apply.Outcome{
		tableapi.NotFoundFail: apply.Rejected, tableapi.NotFoundIgnore: apply.NotFound, tableapi.NotFoundCreate: apply.Created,
	} {
		run(t, string(policy), func(r *rig) {
			r.conf.OnNotFound = policy
			assert.Equal(r, want, r.one("", `{"sys_id":"a","state":2}`).Outcome)
			assert.Equal(r, want == apply.Created, r.In.Get("incident", "a") != nil)
		})
	}
}

func TestHiddenRecordIsNotCreatedAgain(t *testing.T) {
	for _, field := range []string{"", "correlation_id"} {
		run(t, "correlation_field="+field, func(r *rig) {
			r.conf.CorrelationFields = strings.Fields(field)
			r.In.Hide("incident", r.In.Insert("incident", fake.Row{"sys_id": "a", "correlation_id": "k"}))
			result := r.one("upsert", `{"sys_id":"a","correlation_id":"k"}`)
			assert.ErrorContains(r, result.Err, "exists, but the user may not")
			assert.Equal(r, 1, r.In.Count("incident"))
		})
	}
}

func TestUpsertByCorrelation(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.CorrelationFields = []string{"correlation_id"}
		r.conf.CorrelationQuery, _ = servicenow.ParseFilter("state=1^NQstate=2")
		for _, key := range []string{"twice", "twice", "other"} {
			r.In.Insert("incident", fake.Row{"correlation_id": key})
		}
		results := r.Write(
			r.message("upsert", `{"correlation_id":"a b&c=d,e"}`), r.message("upsert", `{"correlation_id":"a b&c=d,e","state":6}`),
			r.message("upsert", `{"correlation_id":"a b&c=d,e"}`), r.message("delete", `{"correlation_id":"a b&c=d,e"}`),
			r.message("upsert", `{"correlation_id":"twice"}`), r.message("upsert", `{"state":2}`),
		)
		assert.Equal(r, map[apply.Outcome]int{apply.Created: 2, apply.Updated: 1, apply.Deleted: 1, apply.Rejected: 2}, applytest.Tally(results))
		assert.Equal(r, []string{results[0].SysID, results[2].SysID}, []string{results[1].SysID, results[3].SysID})
		assert.Equal(r, apply.ClassSeveralMatches, results[4].Class)
		assert.ErrorContains(r, results[5].Err, "no value for correlation_field")
	})
}

func TestTwoPartitionsNeverRaceOnOneKey(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.CorrelationFields = []string{"correlation_id"}
		r.In.Set(func(s *fake.Settings) { s.Latency.PerRequest = time.Second })
		r.Started()
		var partitions sync.WaitGroup
		for _, key := range []string{"key", "key", "KEY"} {
			message := r.message("upsert", `{"correlation_id":%q}`, key)
			partitions.Go(func() { r.Write(message) })
		}
		partitions.Wait()
		assert.Equal(r, 1, r.In.Count("incident"))
	})
}

func TestIgnoredLookupTermHoldsAndChangesNothing(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.CorrelationFields = []string{"correlation_id"}
		bystander := r.In.Insert("incident", fake.Row{"correlation_id": "other"})
		r.access(func(a *fake.Access) { a.NoMatchFields, a.QueryDenial = []string{"correlation_id"}, fake.TermDropped })
		time.AfterFunc(time.Hour, func() { r.access(func(a *fake.Access) { a.NoMatchFields = nil }) })
		assert.Equal(r, apply.Created, r.one("upsert", `{"correlation_id":"mine"}`).Outcome)
		assert.Empty(r, r.In.Writes("incident", bystander))
		assert.NotZero(r, r.Warned("ignores look-ups by correlation_id"))
	})
}

func TestDataStaysData(t *testing.T) {
	hostile := []string{
		"x^ORsys_id=victim", "x^NQactive=true", "javascript:'victim'", " JavaScript:'victim'", "../incident/victim", "victim?x=", "victim#",
		"..%2Fincident%2Fvictim", "vic\r\ntim", "x\nvictim", "..", "victim;x", "victim/", "x&sysparm_query=active=true", "*", "NULL", `{"sysId":"victim"}`,
	}
	withAndWithoutBatches(t, func(r *rig) {
		r.conf.CorrelationFields, r.conf.OnNotFound = []string{"correlation_id"}, tableapi.NotFoundIgnore
		r.In.Insert("incident", fake.Row{"sys_id": "victim", "correlation_id": "victim"})
		r.In.Insert("incident", fake.Row{"sys_id": "keyless"})
		var messages []tableapi.Message
		for _, text := range hostile {
			byTable := r.message("patch", `{"sys_id":"victim","state":7}`)
			byTable.Table = "incident/" + text
			messages = append(messages, byTable)
			for _, op := range []string{"patch", "delete"} {
				messages = append(messages, r.message(op, `{"sys_id":%q,"state":7}`, text), r.message(op, `{"correlation_id":%q,"state":7}`, text))
			}
		}
		counts := applytest.Tally(r.Write(messages...))
		assert.Equal(r, len(messages), counts[apply.Rejected]+counts[apply.NotFound])
		assert.Empty(r, r.In.Writes("", ""))
	})
}

func TestNoteIsWrittenOnceWhenItsAnswerIsLost(t *testing.T) {
	for name, fault := range map[string]fake.Fault{
		"committed":      lostAnswer,
		"committed late": {Kind: fake.BadGateway, AfterCommit: true, CommitDelay: 4 * time.Second},
		"not committed":  {Kind: fake.Reset},
	} {
		run(t, name, func(r *rig) {
			r.In.Set(func(s *fake.Settings) { s.ClockOffset = -time.Hour })
			id := r.In.Insert("incident", fake.Row{})
			// Neither an old equal note nor one from the same second may pass for this one.
			r.one("patch", `{"sys_id":%q,"work_notes":"still ^ firing"}`, id)
			time.Sleep(time.Minute)
			r.one("patch", `{"sys_id":%q,"work_notes":"still ^ firing"}`, id)
			r.FailNextWrite(fault)
			assert.Equal(r, apply.Updated, r.one("patch", `{"sys_id":%q,"work_notes":"still ^ firing"}`, id).Outcome)
			assert.Len(r, r.notes(id), 3)
		})
	}
}

func TestNoteIsSentAgainWhenTheJournalCannotBeRead(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.In.SetAccess("sys_journal_field", func(a *fake.Access) { a.Denied = true })
		id := r.In.Insert("incident", fake.Row{})
		r.FailNextWrite(fake.Fault{Kind: fake.Reset})
		require.NoError(r, r.one("patch", `{"sys_id":%q,"work_notes":"a"}`, id).Err)
		assert.Equal(r, []string{http.MethodPatch, http.MethodPatch}, r.writeMethods())
		assert.Equal(r, 1, r.Warned("sys_journal_field"))
	})
}

func TestACorrelationQueryWithAnAttributeOfAPlainFieldStopsTheStart(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		query, err := servicenow.ParseFilter("short_description->x=1")
		require.NoError(r, err)
		r.conf.CorrelationFields, r.conf.CorrelationQuery = []string{"correlation_id"}, query
		err = r.Restart()
		assert.ErrorIs(r, err, apply.ErrPermanent)
		assert.ErrorContains(r, err, "correlation_query has -> after short_description")
	})
}
