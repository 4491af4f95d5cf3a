package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func newReplicaSide(t *testing.T) (*fake.Instance, string) {
	in := fake.New(fake.Options{})
	for name, columnType := range map[string]string{"u_big": "longint", "u_cost": "decimal", "u_day": "glide_date", "u_hour": "glide_time"} {
		in.AddColumn("incident", fake.Column{Name: name, Type: columnType})
	}
	server := in.Serve()
	t.Cleanup(server.Close)
	return in, server.URL
}

// replicated leaves out what each instance sets for itself.
func replicated(in *fake.Instance) (rows []fake.Row) {
	for _, row := range in.Rows("incident") {
		maps.DeleteFunc(row, func(name, value string) bool {
			return value == "" || value == "false" || (strings.HasPrefix(name, "sys_") && name != "sys_id")
		})
		rows = append(rows, row)
	}
	return rows
}

func TestInstanceToInstanceExampleCopiesEveryShapeOfRow(t *testing.T) {
	example, err := os.ReadFile(harness.RepoPath(t, "examples", "instance-to-instance.yaml"))
	require.NoError(t, err)
	for name, c := range map[string]struct{ schemaMode, table, output string }{
		"as shipped":      {},
		"links":           {"raw", "{deletes: tombstone, exclude_reference_link: false}", ""},
		"both values":     {"raw", "{deletes: event, display_value: all, exclude_reference_link: false}", "batch_api: true"},
		"labels":          {"raw", "{deletes: event, display_value: 'true', exclude_reference_link: false}", "input_display_value: true"},
		"strings":         {"strings", "{deletes: event, display_value: all, exclude_reference_link: false}", ""},
		"typed":           {"typed", "{deletes: tombstone}", ""},
		"typed with both": {"typed", "{deletes: event, display_value: all}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pipeline := string(example)
			if c.schemaMode != "" {
				pipeline = strings.NewReplacer(
					"deletes: event", strings.ReplaceAll(strings.Trim(c.table, "{}"), ", ", "\n        "),
					"checkpoint_cache:", "schema_mode: "+c.schemaMode+"\n    checkpoint_cache:",
					"on_unknown_field: report", c.output,
				).Replace(pipeline)
			}
			source, sourceURL := newReplicaSide(t)
			target, targetURL := newReplicaSide(t)
			users := source.Rows("sys_user")
			changed := source.Insert("incident", fake.Row{
				"short_description": `Größe "1" ^ <b>`, "description": "two\nlines", "state": "2", "category": "network", "knowledge": "true",
				"caller_id": users[3]["sys_id"], "watch_list": users[1]["sys_id"] + "," + users[2]["sys_id"], "work_notes": "history",
				"opened_at": "2026-01-31 08:00:00", "business_duration": "1971-02-05 01:02:03", "u_big": "9007199254740993",
				"u_cost": "-1234.56", "u_day": "2026-02-28", "u_hour": "1970-01-01 23:59:01",
			})
			deleted := source.Insert("incident", fake.Row{"short_description": "soon gone"})
			deadLetters := filepath.Join(t.TempDir(), "dead")
			p := harness.StartPipeline(t, pipeline, harness.Env{
				"SOURCE_URL": sourceURL, "SOURCE_USERNAME": fake.Username, "SOURCE_PASSWORD": fake.Password,
				"TARGET_URL": targetURL, "TARGET_USERNAME": fake.Username, "TARGET_PASSWORD": fake.Password,
				"SERVICENOW_POLL_INTERVAL": "100ms", "DEAD_LETTER_PATH": deadLetters,
			})
			same := func() error {
				if want, got := replicated(source), replicated(target); !assert.ObjectsAreEqual(want, got) && p.Running() {
					return fmt.Errorf("the source has\n%v\nand the target\n%v", want, got)
				}
				return nil
			}
			harness.EventuallyNoError(t, same)

			source.Update("incident", changed, fake.Row{"description": "", "category": "", "caller_id": "", "opened_at": "", "u_big": "", "state": "3"})
			source.Delete("incident", deleted)
			harness.EventuallyNoError(t, same)
			require.True(t, p.Running())
			assert.NoFileExists(t, deadLetters)
			assert.Zero(t, target.Count("sys_journal_field"))
		})
	}
}
