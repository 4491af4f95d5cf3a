package importapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/importapi"
	"github.com/snconnect/snconnect/internal/fake"
)

var (
	lostAfterRunning  = fake.Fault{Kind: fake.Reset, AfterCommit: true}
	lostBeforeRunning = fake.Fault{Kind: fake.BadGateway}
)

const ann = `{"u_employee_number":1,"u_name":"Ann"}`

func TestALostAnswerImportsOneRow(t *testing.T) {
	faults := append(fake.LostAnswers(), lostBeforeRunning, fake.Fault{Kind: fake.Reset, RunsAfter: 4 * time.Second},
		fake.Fault{Kind: fake.Reset, AfterCommit: true, CommitDelay: 3 * time.Second}, fake.Fault{Kind: fake.EmptyObject})
	for _, fault := range faults {
		for _, pending := range []bool{false, true} {
			settings := fake.Settings{Imports: fake.ImportSettings{ShowsPending: pending}, ClockOffset: -time.Hour}
			run(t, fmt.Sprint(fault.Kind, " ", pending), settings, func(r *rig) {
				r.addLog()
				r.FailNextWrite(fault)
				result := r.one(ann)
				assert.Equal(r, apply.Created, result.Outcome, result.Err)
				assert.Equal(r, []importapi.Status{importapi.Inserted, importapi.Inserted}, statuses(result))
				assert.Equal(r, 1, r.In.Count("u_log"))
			})
		}
	}
}

func TestALostFailureIsStillAFailure(t *testing.T) {
	for _, switches := range []fake.ImportSettings{{LastMapInRow: true}, {NoRowLookup: true}} {
		run(t, fmt.Sprint(switches), fake.Settings{Imports: switches}, func(r *rig) {
			r.addLog()
			r.FailNextWrite(lostAfterRunning)
			result := r.one(`{"u_employee_number":1,"u_email":"none"}`)
			assert.Equal(r, apply.Rejected, result.Outcome)
			assert.Equal(r, "Not an email address: none", result.Message)
		})
	}
}

func TestAwkwardValuesAreFoundAndStayOutOfTheQuery(t *testing.T) {
	zone, _ := time.LoadLocation("Asia/Tokyo")
	for _, dictionary := range []bool{true, false} {
		settings := fake.Settings{UserZone: zone, LiteralsInUserZone: true, InvalidQueryNoRows: true}
		run(t, fmt.Sprint("dictionary ", dictionary), settings, func(r *rig) {
			r.In.AddColumn(fake.HRStaging, fake.Column{Name: "u_note", MaxLength: 40})
			if !dictionary {
				r.deny("sys_dictionary")
			}
			r.one(ann)
			r.FailNextWrite(lostAfterRunning)
			result := r.one(`{"u_employee_number":"2^NQu_name=Ann","u_name":"javascript:gs.getUserID()","u_note":%q,"misspelt":"x",
				"u_starts_at":"2026-01-31T12:00:00Z"}`, strings.Repeat("é", 50))
			assert.Equal(r, apply.Created, result.Outcome, result.Err)
			assert.Equal(r, 2, r.In.Count(fake.HRStaging))
			for _, req := range r.In.Requests() {
				if req.Table == fake.HRStaging {
					assert.Contains(r, []string{"", "ORDERBYDESCsys_created_on"}, req.Query)
				}
			}
		})
	}
}

func TestAnEarlierRowIsNotTakenForTheLostOne(t *testing.T) {
	for _, fault := range []fake.Fault{lostBeforeRunning, lostAfterRunning} {
		run(t, string(fault.Kind), fake.Settings{}, func(r *rig) {
			r.one(ann)
			r.one(`{"u_employee_number":1,"u_name":"Bob"}`)
			r.FailNextWrite(fault)
			result := r.one(`{"u_name":"Ann", "u_employee_number":"1", "u_email":null}`)
			assert.Equal(r, apply.Updated, result.Outcome)
			assert.Equal(r, "Ann", r.In.Get("sys_user", result.SysID)["name"])
			assert.Equal(r, 3, r.In.Count(fake.HRStaging))
		})
	}
}

func TestWhatASearchCannotTellIsReportedAndNotSentAgain(t *testing.T) {
	access := func(change func(*fake.Access)) func(*rig) {
		return func(r *rig) { r.In.SetAccess(fake.HRStaging, change) }
	}
	for name, arrange := range map[string]func(*rig){
		"a denied table":   func(r *rig) { r.deny(fake.HRStaging) },
		"a silent denial":  access(func(a *fake.Access) { a.DeniedAsEmpty = true }),
		"a denied query":   access(func(a *fake.Access) { a.NoMatchFields = []string{"u_name"} }),
		"an emptied query": access(func(a *fake.Access) { a.NoMatchFields, a.QueryDenial = []string{"u_name"}, fake.NoRows }),
		"a hidden column":  access(func(a *fake.Access) { a.HiddenFields = []string{"u_name"} }),
		"hidden rows":      func(r *rig) { r.In.HideWhere(fake.HRStaging, func(*fake.Record) bool { return true }) },
		"a rule that rewrites": access(func(a *fake.Access) {
			a.BeforeWrite = func(_ fake.Attempt, row fake.Row) { row["u_name"] = "Dr " + row["u_name"] }
		}),
	} {
		run(t, name, fake.Settings{}, func(r *rig) {
			arrange(r)
			r.one(`{"u_employee_number":2,"u_name":"Bob"}`)
			r.FailNextWrite(lostAfterRunning)
			result := r.one(ann)
			assert.Equal(r, apply.Unknown, result.Outcome)
			assert.ErrorContains(r, result.Err, "may or may not have been imported")
			assert.Equal(r, 2, r.In.Count(fake.HRStaging))
		})
	}
}

func TestRetryNeedsNoRightToRead(t *testing.T) {
	run(t, "", fake.Settings{}, func(r *rig) {
		r.conf.OnLostAnswer = importapi.Retry
		r.deny(fake.HRStaging, "sys_db_object")
		r.FailNextWrite(lostAfterRunning)
		assert.Equal(r, apply.Ignored, r.one(ann).Outcome)
		assert.Len(r, r.In.Writes("sys_user", ""), 1)
	})
}

func TestTheFirstLostAnswerOfAUserWhoMayOnlyPostIsReported(t *testing.T) {
	for _, batch := range []bool{false, true} {
		run(t, fmt.Sprint(batch), fake.Settings{}, func(r *rig) {
			r.conf.BatchAPI, r.Slots = batch, 1
			r.postOnly()
			r.Started()
			r.In.SetFaults(fake.When(func(req fake.Request) bool { return req.Method == http.MethodPost && !req.InBatch },
				fake.Next(1, lostAfterRunning)))
			began, rows := time.Now(), map[bool]int{false: 1, true: 5}[batch]
			assert.Equal(r, map[apply.Outcome]int{apply.Unknown: rows}, applytest.Tally(r.Write(r.employees(rows)...)))
			assert.Less(r, time.Since(began), time.Minute)
			assert.Equal(r, rows, r.In.Count(fake.HRStaging))
		})
	}
}

func TestALostAnswerWaitsForARoleThatWasRevokedBeforeTheStart(t *testing.T) {
	run(t, "", fake.Settings{RoleRevoked: true}, func(r *rig) {
		time.AfterFunc(time.Hour, func() { r.In.Set(func(s *fake.Settings) { s.RoleRevoked = false }) })
		r.FailNextWrite(lostBeforeRunning)
		assert.Equal(r, map[apply.Outcome]int{apply.Created: 2}, applytest.Tally(r.Write(r.employees(2)...)))
	})
}

func TestRowsThatDifferOnlyInADroppedFieldAreToldApart(t *testing.T) {
	run(t, "", fake.Settings{}, func(r *rig) {
		r.one(`{"u_employee_number":1,"u_name":"Ann","version":1}`)
		r.one(`{"u_employee_number":1,"u_name":"Bob","version":2}`)
		r.FailNextWrite(lostBeforeRunning)
		result := r.one(`{"u_employee_number":1,"u_name":"Ann","version":3}`)
		assert.Equal(r, apply.Updated, result.Outcome, result.Err)
		assert.Equal(r, "Ann", r.In.Get("sys_user", result.SysID)["name"])
	})
}

func TestAnEarlierRowWithTheStartOfALongValueIsNotTakenForTheLostOne(t *testing.T) {
	run(t, "", fake.Settings{}, func(r *rig) {
		r.deny("sys_dictionary")
		r.one(`{"u_employee_number":1,"u_name":%q}`, strings.Repeat("a", 50))
		r.FailNextWrite(lostBeforeRunning)
		assert.Equal(r, apply.Unknown, r.one(`{"u_employee_number":1,"u_name":%q}`, strings.Repeat("a", 60)).Outcome)
	})
}

func TestFailingImportsDoNotDrainTheStreamOfAUserWhoMayOnlyPost(t *testing.T) {
	for _, batch := range []bool{false, true} {
		run(t, fmt.Sprint(batch), fake.Settings{}, func(r *rig) {
			r.conf.BatchAPI, r.Slots = batch, 1
			r.postOnly()
			r.one(ann)
			r.In.SetFaults(func(req fake.Request) fake.Fault {
				return map[bool]fake.Fault{true: {Kind: fake.ServerError}}[req.Method == http.MethodPost]
			})
			time.AfterFunc(10*time.Minute, func() { r.In.SetFaults(nil) })
			tally := applytest.Tally(r.Write(r.employees(300)...))
			assert.Greater(r, tally[apply.Created], 250, tally)
		})
	}
}
