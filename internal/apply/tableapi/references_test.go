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

func (r *rig) user(email string) string { return r.In.Insert("sys_user", fake.Row{"email": email}) }

// lookups counts the reads of a table that have a query.
func (r *rig) lookups(table string) (n int) {
	for _, req := range r.In.Requests() {
		if req.IsRead() && req.Table == table && req.Query != "" {
			n++
		}
	}
	return n
}

func TestReferencesAreResolvedByAFieldOfTheirTarget(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		r.conf.References = map[string]string{"caller_id": "email", "watch_list": "email", "group_list": "name", "assigned_to": "email"}
		pat, sam := r.user("pat@example.com"), r.user("sam@example.com")
		group := r.In.Insert("sys_user_group", fake.Row{"name": "Cooks, night"})
		id := r.In.Insert("incident", fake.Row{"assigned_to": sam})
		result := r.one("patch", `{"sys_id":%q,"caller_id":" Pat@Example.com","watch_list":"sam@example.com, pat@example.com",
			"group_list":["Cooks, night"],"assigned_to":""}`, id)
		require.NoError(r, result.Err)
		row := r.In.Get("incident", id)
		assert.Equal(r, []string{pat, sam + "," + pat, group, ""},
			[]string{row["caller_id"], row["watch_list"], row["group_list"], row["assigned_to"]})
		assert.Empty(r, append(result.Dropped, result.Unresolved...))
	})
}

func TestUnresolvedReferenceIsRejectedOrDropped(t *testing.T) {
	for value, why := range map[string]string{
		"nobody@example.com": "no record matches", "twice@example.com": "2 records match", "hidden@example.com": "may not read",
		"x^ORemailISNOTEMPTY": "contains ^", "javascript:'pat@example.com'": "javascript", "x,pat@example.com": "no record matches",
	} {
		for _, policy := range tableapi.UnresolvedPolicies {
			run(t, value+"/"+string(policy), func(r *rig) {
				r.conf.References, r.conf.OnUnresolvedReference = map[string]string{"caller_id": "email"}, policy
				pat := r.user("pat@example.com")
				r.user("twice@example.com")
				r.In.Hide("sys_user", r.user("twice@example.com"), r.user("hidden@example.com"))
				results := r.Write(r.message("", `{"state":2,"caller_id":%q}`, value), r.message("", `{"caller_id":"pat@example.com"}`))
				assert.Equal(r, pat, r.In.Get("incident", results[1].SysID)["caller_id"])
				bad := results[0]
				assert.Equal(r, []string{"caller_id"}, bad.Unresolved)
				if policy == tableapi.UnresolvedDrop {
					assert.Equal(r, []any{apply.Created, []string{"caller_id"}}, []any{bad.Outcome, bad.Dropped})
					assert.Empty(r, r.In.Get("incident", bad.SysID)["caller_id"])
					return
				}
				assert.Equal(r, []any{apply.ClassUnresolvedReference, 1}, []any{bad.Class, r.In.Count("incident")})
				assert.ErrorContains(r, bad.Err, fmt.Sprintf("caller_id: cannot resolve %q by sys_user.email", value))
				assert.ErrorContains(r, bad.Err, why)
			})
		}
	}
}

func TestTroubleWithAReferencesTargetHolds(t *testing.T) {
	for name, set := range map[string]func(in *fake.Instance, on bool){
		"denied": func(in *fake.Instance, on bool) { in.SetAccess("sys_user", func(a *fake.Access) { a.Denied = on }) },
		"empty": func(in *fake.Instance, on bool) {
			in.SetAccess("sys_user", func(a *fake.Access) { a.DeniedAsEmpty = on })
		},
		"hidden": func(in *fake.Instance, on bool) { in.HideWhere("sys_user", func(*fake.Record) bool { return on }) },
		"term dropped": func(in *fake.Instance, on bool) {
			in.SetAccess("sys_user", func(a *fake.Access) {
				a.NoMatchFields, a.QueryDenial = map[bool][]string{true: {"email"}}[on], fake.TermDropped
			})
		},
		"500": func(in *fake.Instance, on bool) {
			isFailing := func(req fake.Request) bool { return on && req.Table == "sys_user" }
			in.SetFaults(fake.When(isFailing, fake.Next(1e6, fake.Fault{Kind: fake.ServerError})))
		},
	} {
		run(t, name, func(r *rig) {
			r.conf.References, r.conf.OnUnresolvedReference = map[string]string{"caller_id": "email"}, tableapi.UnresolvedDrop
			pat, sam := r.user("pat@example.com"), r.user("sam@example.com")
			r.Started()
			set(r.In, true)
			time.AfterFunc(time.Hour, func() { set(r.In, false) })
			results := r.Write(r.message("", `{"caller_id":"pat@example.com"}`), r.message("", `{"caller_id":"sam@example.com"}`))
			for i, want := range []string{pat, sam} {
				assert.Equal(r, want, r.In.Get("incident", results[i].SysID)["caller_id"])
			}
		})
	}
}

func TestReferenceLookUpsAreSharedAndMatchesRemembered(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		r.conf.References = map[string]string{"caller_id": "email"}
		r.In.Set(func(s *fake.Settings) { s.Latency.PerRequest = 100 * time.Millisecond })
		var ids []string
		for n := range 150 {
			ids = append(ids, r.user(fmt.Sprint(n, "@example.com")))
		}
		write := func() {
			var messages []tableapi.Message
			for n := range 300 {
				messages = append(messages, r.message("", `{"caller_id":"%d@example.com"}`, n%150))
			}
			for n, result := range r.Write(messages...) {
				require.Equal(r, ids[n%150], r.In.Get("incident", result.SysID)["caller_id"])
			}
		}
		write()
		first := r.lookups("sys_user")
		assert.LessOrEqual(r, first, 4)
		write()
		assert.Equal(r, first, r.lookups("sys_user"))

		require.Error(r, r.one("", `{"caller_id":"new@example.com"}`).Err)
		r.user("new@example.com")
		require.NoError(r, r.one("", `{"caller_id":"new@example.com"}`).Err, "a miss is not remembered")

		r.In.Delete("sys_user", ids[0])
		ids[0] = r.user("0@example.com")
		time.Sleep(5 * time.Minute)
		write()
	})
}

func TestMistypedReferenceIsNoOutageForAUserWhoSeesFewRows(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.References = map[string]string{"caller_id": "email"}
		for n := range 200 {
			id := fmt.Sprintf("%s%028d", []string{"0000", "ffff"}[n%2], n) // A read without an order may start at either end.
			r.In.Hide("sys_user", r.In.Insert("sys_user", fake.Row{"sys_id": id, "email": fmt.Sprint(n, "@example.com")}))
		}
		r.user("pat@example.com")
		sam, kim := r.user("sam@example.com"), r.user("kim@example.com")
		require.NoError(r, r.one("", `{"caller_id":"pat@example.com"}`).Err)
		require.NoError(r, r.one("", `{"caller_id":"sam@example.com"}`).Err)
		r.In.Delete("sys_user", sam)
		time.Sleep(time.Hour)
		for _, value := range []string{"pta@example.com", "7@example.com"} {
			assert.Equal(r, apply.ClassUnresolvedReference, r.one("", `{"caller_id":%q}`, value).Class)
		}

		restored := time.Now().Add(time.Hour)
		r.In.HideWhere("sys_user", func(*fake.Record) bool { return time.Now().Before(restored) })
		result := r.one("", `{"caller_id":"kim@example.com"}`)
		require.NoError(r, result.Err, "a lost role still holds")
		assert.Equal(r, kim, r.In.Get("incident", result.SysID)["caller_id"])
	})
}

func TestReferenceMadeAfterTheSharedLookUpIsResolved(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.References = map[string]string{"caller_id": "email"}
		r.user("pat@example.com")
		id, sam := r.In.Insert("incident", fake.Row{}), make(chan string, 1)
		r.FailNextWrite(fake.Fault{Delay: 4 * time.Second})
		time.AfterFunc(2*time.Second, func() { sam <- r.user("sam@example.com") })
		results := r.Write(r.message("patch", `{"sys_id":%q,"caller_id":"pat@example.com"}`, id),
			r.message("patch", `{"sys_id":%q,"caller_id":"sam@example.com"}`, id))
		require.NoError(r, results[1].Err)
		assert.Equal(r, <-sam, r.In.Get("incident", id)["caller_id"])
	})
}

func TestUnresolvedColumnOfTheBusinessKeyIsNeverDropped(t *testing.T) {
	for _, operation := range []string{"create", "auto", "upsert", "patch"} {
		run(t, operation, func(r *rig) {
			r.conf.References, r.conf.OnUnresolvedReference = map[string]string{"caller_id": "email"}, tableapi.UnresolvedDrop
			r.conf.CorrelationFields = []string{"correlation_id", "caller_id"}
			result := r.one(operation, `{"correlation_id":"a","caller_id":"nobody@example.com"}`)
			assert.Equal(r, []any{apply.ClassUnresolvedReference, []string{"caller_id"}}, []any{result.Class, result.Unresolved})
			assert.ErrorContains(r, result.Err, "part of the business key")
			assert.Zero(r, r.In.Count("incident"))
		})
	}
}

func TestBlankReferenceEmptiesTheField(t *testing.T) {
	for _, blanks := range [][2]string{{`"  "`, `" , "`}, {`"\t"`, `[" "]`}, {`" NULL "`, `"NULL"`}} {
		run(t, blanks[0], func(r *rig) {
			r.conf.References = map[string]string{"caller_id": "email", "watch_list": "email"}
			pat := r.user("pat@example.com")
			id := r.In.Insert("incident", fake.Row{"caller_id": pat, "watch_list": pat})
			result := r.one("patch", `{"sys_id":%q,"caller_id":%s,"watch_list":%s}`, id, blanks[0], blanks[1])
			require.NoError(r, result.Err)
			row := r.In.Get("incident", id)
			assert.Equal(r, []string{"", ""}, []string{row["caller_id"], row["watch_list"]})
			assert.Empty(r, result.Dropped)
		})
	}
}

func TestBadReferencesSettingStopsTheStart(t *testing.T) {
	for want, references := range map[string]map[string]string{
		"incident has no field caller":       {"caller": "email"},
		"points to no table":                 {"short_description": "name"},
		"sys_user, which has no field emial": {"caller_id": "emial"},
		"sys_dictionary":                     {"caller_id": "email"},
	} {
		run(t, want, func(r *rig) {
			r.conf.References = references
			r.In.SetAccess("sys_dictionary", func(a *fake.Access) { a.Denied = want == "sys_dictionary" })
			err := r.Restart()
			assert.ErrorIs(r, err, apply.ErrPermanent)
			assert.ErrorContains(r, err, want)
		})
	}
}

func TestUnlistedReferenceThatCannotBeAnIDIsNamed(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		body := `{"caller_id":"pat@example.com","assignment_group":"Network","group_list":"Service Desk","opened_by":"glide.maint",
			"assigned_to":%q,"closed_by":"","watch_list":"sam@example.com"}`
		for range 2 {
			result := r.one("", body, r.user("a@example.com"))
			assert.Equal(r, []any{apply.Created, []string{"caller_id", "assignment_group", "group_list"}}, []any{result.Outcome, result.Unresolved})
		}
		assert.Equal(r, 1, r.Warned("reference caller_id"))
	})
}
