package capture_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func TestEachRowComesOnceWithTheColumnsOfItsClass(t *testing.T) {
	for name, prepare := range map[string]func(*rig){
		"backfill":                          func(*rig) {},
		"full refresh":                      func(r *rig) { r.table().FullRefresh = time.Hour },
		"by creation":                       func(r *rig) { r.table().CursorField = "sys_created_on" },
		"a bulk update":                     func(r *rig) { r.in.BulkUpdate(items, 1000, nil) },
		"a base table that serves them all": func(r *rig) { r.in.Set(func(s *fake.Settings) { s.SubclassColumns = true }) },
		"a lowered limit":                   func(r *rig) { r.in.Set(func(s *fake.Settings) { s.MaxLimit = 120 }) },
		"a class that cannot be queried by range": func(r *rig) {
			r.in.SetAccess(linux, func(a *fake.Access) { a.NoRangeFields = []string{"sys_updated_on"} })
		},
	} {
		t.Run(name, func(t *testing.T) {
			withClasses(t, fake.Options{}, func(r *rig) {
				r.seedClasses(250)
				prepare(r)
				require.NoError(t, r.export())
				r.requireWhole(r.events)
				r.requireEachOnce("")
				assert.NotContains(t, r.log.text(), "only the columns")
			})
		})
	}
}

func TestTheBaseTableAloneDecidesWhichRowsMatch(t *testing.T) {
	for _, query := range []string{"kind=a", "ref_u_printer.size=a^ORkind=a"} {
		withClasses(t, fake.Options{}, func(r *rig) {
			for _, class := range []string{linux, printers} {
				r.in.Seed(class, fake.Seeding{Rows: 600, Values: func(i int) fake.Row { return fake.Row{"kind": string("ab"[i%2])} }})
			}
			r.in.HideField(linux, "kind") // Its table drops that term.
			r.filter(query)
			require.NoError(t, r.export())
			r.requireEachOnce(query)
		})
	}
}

func TestChangesLateCommitsAndDeletesCarryTheirClass(t *testing.T) {
	withClasses(t, fake.Options{}, func(r *rig) {
		r.table().Deletes = capture.DeletesTombstone
		r.seed(1)
		r.following()
		id := r.in.Insert(linux, fake.Row{"kernel": "6.1"})
		r.in.Insert(printers, fake.Row{"size": "A4"}, fake.Late(3*time.Minute))
		r.wait(10 * time.Minute)
		events := r.take()
		assert.Equal(t, []string{"insert " + linux, "insert " + printers}, classSummary(events))
		r.requireWhole(events)

		r.in.Reclassify(items, id, printers, nil)
		r.wait(twoPolls)
		r.requireWhole(r.events)
		r.in.Delete(items, id)
		r.wait(time.Minute)
		assert.Equal(t, []string{"update " + printers, "delete " + printers}, classSummary(r.take()))
	})
}

func TestEachClassIsTypedByItsOwnDictionary(t *testing.T) {
	withClasses(t, fake.Options{}, func(r *rig) {
		r.table().SchemaMode, r.table().Deletes = shape.Typed, capture.DeletesEvent
		r.table().Fields = []string{"size", "kernel"}
		server, printer := r.in.Insert(linux, fake.Row{"size": "4", "kernel": "6.1"}), r.in.Insert(printers, fake.Row{"size": "4"})
		r.start()
		r.wait(twoPolls)
		r.in.Delete(items, printer)
		r.wait(time.Minute)

		events := r.take()
		require.Len(t, events, 3)
		for _, event := range events {
			require.NoError(t, event.Err)
			require.Equal(t, event.Class, event.Schema.Name)
			if event.ID == server {
				assert.Contains(t, string(event.Body), `"size":4,"kernel":"6.1"`)
				assert.Subset(t, event.Schema.Fields, []shape.Field{{Name: "size", Type: shape.Int32}, {Name: "kernel", Type: shape.String}})
			} else {
				assert.Contains(t, event.Schema.Fields, shape.Field{Name: "size", Type: shape.String})
				assert.NotContains(t, event.Schema.Fields, shape.Field{Name: "kernel", Type: shape.String})
			}
		}
		assert.Contains(t, string(only(events, func(d delivered) bool { return d.ID == printer })[0].Body), `"size":"4"`)
		assert.NotContains(t, r.log.text(), "lacks these fields")
	})
}

func TestAClassThatIsMadeWhileRunningIsTyped(t *testing.T) {
	withClasses(t, fake.Options{}, func(r *rig) {
		r.table().SchemaMode = shape.Typed
		r.seedClasses(1)
		r.following()
		r.in.Define(fake.Table{Name: "u_new", Parent: linux, Columns: []fake.Column{{Name: "ports", Type: "integer"}}})
		r.in.Insert("u_new", fake.Row{"ports": "8", "size": "2"})
		r.wait(twoPolls)
		events := r.take()
		require.Len(t, events, 1)
		assert.Regexp(t, `"size":2,.*"ports":8`, string(events[0].Body))
	})
}

func TestAFieldOfASubclassIsRefusedWithItsRemedy(t *testing.T) {
	withClasses(t, fake.Options{}, func(r *rig) {
		r.seedClasses(1)
		r.table().Fields = []string{"size", "sise"}
		assert.ErrorContains(t, r.export(), "fields names sise, which does not exist")
		r.table().SubclassFields = false
		assert.ErrorContains(t, r.export(), "fields names size, which is not a column of u_item but of its subclasses (u_printer, u_server); "+
			"set subclass_fields: true")
		r.table().Fields = nil
		r.filter("os=Linux")
		assert.ErrorContains(t, r.export(), "write ref_u_server.os")
	})
}

func TestAClassThatTheUserCannotReadComesWithTheBaseColumnsAndAWarning(t *testing.T) {
	for name, deny := range map[string]func(*fake.Access){
		"403":          func(a *fake.Access) { a.Denied = true },
		"empty":        func(a *fake.Access) { a.DeniedAsEmpty = true },
		"no stamp":     func(a *fake.Access) { a.HiddenFields = []string{"sys_updated_on"} },
		"dropped term": func(a *fake.Access) { a.NoMatchFields, a.QueryDenial = []string{"sys_id"}, fake.TermDropped },
	} {
		t.Run(name, func(t *testing.T) {
			withClasses(t, fake.Options{}, func(r *rig) {
				r.seedClasses(3)
				r.in.Seed(printers, fake.Seeding{Rows: 2})
				r.in.SetAccess(printers, deny)
				r.start()
				r.wait(twoPolls)
				r.requireEachOnce("")

				r.in.Insert(printers, nil)
				r.in.Insert(linux, nil)
				r.wait(twoPolls)
				require.Len(t, r.events, 2)
				r.wait(time.Hour)
				for _, event := range r.events {
					if event.Class == printers {
						assert.Equal(t, r.in.Get(items, event.ID), event.row(t))
					} else {
						r.requireWhole([]delivered{event})
					}
				}
				assert.Len(t, r.events, 2)
				assert.Equal(t, 1, strings.Count(r.log.text(), "rows of the class u_printer are sent with only the columns of u_item"))
			})
		})
	}
}

func TestSubclassFieldsOnATableWithoutClassesChangesNothing(t *testing.T) {
	withRig(t, fake.Options{Settings: fake.Settings{InvalidQueryNoRows: true}}, func(r *rig) {
		r.table().SubclassFields = true
		r.seed(2000)
		require.NoError(t, r.export())
		r.requireEachOnce("")
		assert.Less(t, r.requestsTo(items), 25)
		assert.NotContains(t, r.log.text(), "WARN")
	})
}

func TestAHiddenClassFieldIsReported(t *testing.T) {
	withClasses(t, fake.Options{}, func(r *rig) {
		r.seedClasses(2)
		r.in.HideField(items, "sys_class_name")
		require.NoError(t, r.export())
		r.requireEachOnce("")
		assert.Contains(t, r.log.text(), "rows have no sys_class_name")
	})
}

func TestSubclassFieldsAddsNoRequestToAnIdlePoll(t *testing.T) {
	idleRequests := func(byClass bool) (requests int) {
		withClasses(t, fake.Options{}, func(r *rig) {
			r.table().SubclassFields = byClass
			r.seedClasses(2)
			r.following()
			r.in.ResetJournal()
			r.wait(20 * time.Minute)
			requests = len(r.in.Requests())
		})
		return requests
	}
	assert.Equal(t, idleRequests(false), idleRequests(true))
}

func TestAnOrderlyRestartInsideARosterRepeatsNothing(t *testing.T) {
	withClasses(t, slowPages(), func(r *rig) {
		r.table().PageSize = 50
		r.seedClasses(200)
		for range 6 {
			run := r.start()
			r.wait(3 * time.Second)
			run.stop()
		}
		require.NotEmpty(t, r.events)
		require.Less(t, len(r.events), 800)
		require.NoError(t, r.export())
		r.requireEachOnce("")
	})
}

func TestHeavyRowsOfManyClassesComeInBoundedBatches(t *testing.T) {
	withClasses(t, fake.Options{}, func(r *rig) {
		r.seedClasses(20) // These make the page size large.
		r.following()
		heavy := fake.Row{"n": strings.Repeat("x", 1<<20)}
		for _, class := range []string{servers, linux, printers} {
			for range 8 {
				r.in.Insert(class, heavy)
			}
		}
		r.in.SetFaults(func(fake.Request) fake.Fault { return fake.Fault{Delay: time.Millisecond} })
		r.wait(time.Minute)
		atOnce := map[time.Time]int{}
		for _, event := range r.events {
			atOnce[event.at]++
		}
		for _, rows := range atOnce {
			assert.LessOrEqual(t, rows, 12)
		}
		assert.Len(t, r.events, 24)
	})
}

// The benchmark's instance at a quarter of its size, with a quarter of its slots.
func TestABackfillOverFiftyClassesStaysNearTheInstancesLimit(t *testing.T) {
	const rows, classes, slots = 25_000, 50, 2
	latency := fake.Latency{PerRequest: 50 * time.Millisecond, PerValue: 64 * time.Microsecond, Slots: slots}
	withRig(t, fake.Options{Settings: fake.Settings{Latency: latency}}, func(r *rig) {
		const columns = 59
		for n := range classes {
			class := fake.Table{Name: fmt.Sprint("u_class_", n), Parent: items}
			for i := range columns - 10 {
				class.Columns = append(class.Columns, fake.Column{Name: fmt.Sprint("c", i)})
			}
			r.in.Define(class)
			r.in.Seed(class.Name, fake.Seeding{Rows: rows / classes})
		}
		r.table().SubclassFields, r.table().SchemaMode = true, shape.Typed
		r.conf.BackfillParallelism, r.limits.MaxConcurrent = slots, slots
		began := time.Now()
		require.NoError(t, r.export())

		require.Len(t, r.events[0].Schema.Fields, columns)
		least := rows / 1000 * (latency.PerRequest + 1000*columns*latency.PerValue) / slots
		share := least.Seconds() / r.events[len(r.events)-1].at.Sub(began).Seconds()
		t.Logf("%.1f%% of the limit, in %d requests", 100*share, len(r.in.Requests()))
		assert.Greater(t, share, 0.8)
		assert.Less(t, r.requestsTo("sys_dictionary")+r.requestsTo("sys_db_object"), 10)
		r.requireEachOnce("")
	})
}

func TestAResendHasTheColumnsOfEachClass(t *testing.T) {
	withClasses(t, fake.Options{}, func(r *rig) {
		r.filter("kind!=out")
		r.table().DeleteOnFilterExit = true
		ids := append(r.in.Seed(linux, fake.Seeding{Rows: 2}), r.in.Seed(printers, fake.Seeding{Rows: 1})...)
		run := r.start()
		r.wait(time.Minute)
		r.take()
		for _, selection := range []checkpoint.Selection{{From: servicenow.Beginning}, {From: servicenow.Beginning, IDs: ids}} {
			r.resend(run, selection)
			r.wait(time.Minute)
			r.requireWhole(r.events)
			r.requireEachOnce("")
		}

		r.in.Update(items, ids[2], fake.Row{"kind": "out"}, fake.Unstamped())
		r.resend(run, checkpoint.Selection{From: servicenow.Beginning, IDs: ids[2:]})
		r.wait(time.Minute)
		assert.Equal(t, []string{"delete " + printers}, classSummary(r.take()))
	})
}

func TestTheStoredMarkOfABackfillByClassIsHonoured(t *testing.T) {
	withClasses(t, fake.Options{}, func(r *rig) {
		// The mark has reached the printer b, among the rows up to d.
		for id, class := range map[string]string{"a": linux, "b": printers, "c": printers, "d": servers, "e": linux} {
			r.in.Insert(class, fake.Row{"sys_id": id}, fake.At(time.Now().Add(-time.Hour)))
		}
		r.cache.values[itemsKey] = golden(t, "checkpoint-v1-by-class.json")
		require.NoError(t, r.export())
		assert.ElementsMatch(t, []string{"c", "d", "e"}, idsOf(r.take()))
	})
}
