package capture_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestARestartCostsAtMostThreeRequestsATable(t *testing.T) {
	const tables = 20
	for name, prepare := range map[string]func(r *rig, table string){
		"quiet":   func(r *rig, table string) { r.in.Seed(table, fake.Seeding{Rows: 3}) },
		"one row": func(r *rig, table string) { r.in.Seed(table, fake.Seeding{Rows: 1}) },
		"empty":   func(*rig, string) {},
		"changed": func(r *rig, table string) { r.in.Insert(table, nil); r.in.Insert(table, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, fake.Options{}, func(r *rig) {
				r.emptyEstate(tables, capture.TableConfig{SchemaMode: shape.Typed, Deletes: capture.DeletesTombstone, PollInterval: time.Minute})
				for _, table := range r.conf.Tables {
					prepare(r, table.Name)
				}
				r.wait(2 * time.Second)
				first := r.start()
				r.wait(10 * time.Second)
				first.stop()
				r.take()
				r.wait(5 * time.Second)
				r.in.ResetJournal()
				r.start()
				r.wait(50 * time.Second)
				assert.LessOrEqual(t, len(r.in.Requests()), 3*tables)
				assert.Empty(t, r.take())
			})
		})
	}
}

// A fault from before the first run meets the whole probe, and one from after it the probe of a stored sample.
func TestEveryFaultOfRangesStopsAStartAndLosesNoRow(t *testing.T) {
	faults := map[string]func(r *rig, on bool){}
	for _, field := range []string{"sys_id", "sys_updated_on"} {
		for _, how := range []fake.Denial{fake.QueryForbidden, fake.TermDropped, fake.NoRows} {
			faults[field+" "+string(how)] = func(r *rig, on bool) {
				r.in.SetAccess(items, func(a *fake.Access) {
					a.NoRangeFields, a.QueryDenial = map[bool][]string{true: {field}}[on], how
				})
			}
		}
	}
	for name, offset := range map[string]int{"east": 3600, "west": -3600} {
		faults[name] = func(r *rig, on bool) {
			r.in.Set(func(s *fake.Settings) { s.UserZone, s.LiteralsInUserZone = time.FixedZone(name, offset), on })
		}
	}
	for name, set := range faults {
		t.Run(name, func(t *testing.T) {
			for _, rows := range []int{1, 2, 50} {
				for _, restarted := range []bool{false, true} {
					withRig(t, fake.Options{}, func(r *rig) {
						want := r.seed(rows)
						if restarted {
							require.NoError(t, r.export())
						}
						set(r, true)
						want = append(want, r.in.Insert(items, nil))
						r.wait(2 * r.conf.LateCommitWindow)
						require.Regexp(t, "query_range|UTC", r.export())
						set(r, false)
						require.NoError(t, r.export())
						assert.ElementsMatch(t, want, idsOf(r.take()))
					})
				}
			}
		})
	}
}
