package tableapi_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestAWriteThatRunsLateCannotOverwriteTheNext(t *testing.T) {
	for _, kind := range []fake.FaultKind{fake.BadGateway, fake.Unavailable, fake.Reset} {
		run(t, string(kind), func(r *rig) {
			id := r.In.Insert("incident", fake.Row{})
			r.FailNextWrite(fake.Fault{Kind: kind, RunsAfter: 4 * time.Second})
			r.Write(r.message("patch", `{"sys_id":%q,"state":2}`, id), r.message("patch", `{"sys_id":%q,"state":7}`, id))
			time.Sleep(time.Minute)
			assert.Len(r, r.In.Writes("incident", id), 3)
			assert.Equal(r, "7", r.In.Get("incident", id)["state"])
		})
	}
}

func TestAMessageThatIsGivenUpOnStillHoldsItsKey(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.OnAmbiguousCreate = tableapi.AmbiguousFail
		r.FailNextWrite(fake.Fault{Kind: fake.BadGateway, RunsAfter: 4 * time.Second})
		results := r.Write(r.message("create", `{"sys_id":"a","state":2}`), r.message("patch", `{"sys_id":"a","state":7}`))
		assert.Equal(r, []apply.Outcome{apply.Unknown, apply.Updated}, []apply.Outcome{results[0].Outcome, results[1].Outcome})
	})
}

func TestTheInstancesOwnErrorHoldsNoKey(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		id := r.In.Insert("incident", fake.Row{})
		r.FailNextWrite(fake.Fault{Kind: fake.ServerError})
		began := time.Now()
		require.NoError(r, r.one("patch", `{"sys_id":%q,"state":2}`, id).Err)
		assert.Less(r, time.Since(began), r.Policy.SettleTime)
	})
}

func hideAll(*fake.Record) bool { return true }

func TestNoteIsFoundInTheHistoryWhenTheJournalIsHidden(t *testing.T) {
	const journal = "sys_journal_field"
	const note = `again\n2000-01-01 00:00:00 - Pat (Work notes)\nas quoted`
	for name, c := range map[string]struct {
		hide     func(*fake.Instance)
		warnings int
	}{
		"counted but hidden": {func(in *fake.Instance) { in.HideWhere(journal, hideAll) }, 1},
		"denied":             {func(in *fake.Instance) { in.SetAccess(journal, func(a *fake.Access) { a.Denied = true }) }, 1},
		"text hidden":        {func(in *fake.Instance) { in.HideField(journal, "value") }, 1},
		"seemingly empty":    {func(in *fake.Instance) { in.SetAccess(journal, func(a *fake.Access) { a.DeniedAsEmpty = true }) }, 0},
	} {
		for i, layout := range []string{"", "02/01/2006 03:04:05 PM", "01-02-2006 15:04:05", "02.01.2006 15.04.05"} {
			run(t, fmt.Sprint(name, "/", i), func(r *rig) {
				c.hide(r.In)
				r.In.Set(func(s *fake.Settings) { s.UserZone, s.DisplayLayout = time.FixedZone("", (4*i-7)*3600), layout })
				id := r.In.Insert("incident", fake.Row{})
				// Neither an old equal note nor one from the same second may pass for the one in doubt.
				for n, fault := range []fake.Fault{{}, {Kind: fake.Reset}, lostAnswer, {Kind: fake.Reset}, lostAnswer} {
					r.FailNextWrite(fault)
					require.NoError(r, r.one("patch", `{"sys_id":%q,"work_notes":"%s"}`, id, note).Err)
					require.Len(r, r.notes(id), n+1)
					if n == 0 {
						time.Sleep(time.Hour)
					}
				}
				assert.Equal(r, c.warnings, r.Warned("audit_viewer"))
			})
		}
	}
}

func TestAnEmptyJournalIsNotTakenForAHiddenOne(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		id := r.In.Insert("incident", fake.Row{})
		r.FailNextWrite(fake.Fault{Kind: fake.Reset})
		r.one("patch", `{"sys_id":%q,"work_notes":"a"}`, id)
		assert.Equal(r, []string{"a"}, r.notes(id))
		assert.Zero(r, r.Warned("audit_viewer"))
	})
}

func TestResultHasOnlyTheVersionThatItsOwnAnswerGave(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		id := r.In.Insert("incident", fake.Row{})
		time.Sleep(time.Minute)
		version := r.one("patch", `{"sys_id":%q,"state":2}`, id).Version
		assert.Equal(r, apply.Version{ModCount: new(1), UpdatedOn: fake.Stamp(time.Now())}, version)
		r.FailNextWrite(lostAnswer)
		assert.Zero(r, r.one("patch", `{"sys_id":%q,"work_notes":"a"}`, id).Version)
	})
}
