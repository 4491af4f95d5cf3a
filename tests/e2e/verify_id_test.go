package e2e

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/verify"
)

// trace runs verify --id, and returns the rows as its JSON has them.
func (r *commandRig) trace(code int, asked []string, flags ...string) []verify.RowReport {
	r.t.Helper()
	args := append([]string{"verify", r.path, "--json"}, flags...)
	for _, text := range asked {
		args = append(args, "--id", text)
	}
	var report verify.TraceReport
	require.NoError(r.t, json.Unmarshal([]byte(r.expect(code, args...).Stdout), &report))
	return report.Rows
}

func tracedStates(rows []verify.RowReport) (states []string) {
	for _, row := range rows {
		states = append(states, string(row.State)+" "+row.Verdict)
	}
	return states
}

func TestVerifyIDSaysWhereEachRowIsBySysIDAndByNumber(t *testing.T) {
	hoursAgo := func(n int) fake.ChangeOption { return fake.At(time.Now().Add(time.Duration(-n) * time.Hour)) }
	r := newCommandRig(t, 0, commandPipeline{
		table: "deletes: tombstone, on_filter_exit: delete, query: short_description!=out, start_from: " +
			time.Now().UTC().Add(-5*time.Hour).Format(time.RFC3339),
		moreTables: "{name: cmdb_ci}", // It has no number.
		processors: `{mapping: 'root = if this.short_description.catch("") == "noise" { deleted() }'}`,
	})
	r.instance.Seed("cmdb_ci", fake.Seeding{Rows: 3})
	r.instance.Delete("incident", r.instance.Insert("incident", nil))
	var ids, numbers, want []string
	add := func(state, description string, at fake.ChangeOption) string {
		id := r.instance.Insert("incident", fake.Row{"short_description": description}, at)
		ids, numbers, want = append(ids, id), append(numbers, strings.ToLower(r.instance.Get("incident", id)["number"])), append(want, state)
		return id
	}
	add("in_topic equal", "", hoursAgo(4))
	add("outside_filter equal", "out", hoursAgo(4))
	add("before_start_from equal", "", hoursAgo(6))
	add("dropped_by_processor equal", "noise", hoursAgo(4))
	r.instance.Hide("incident", add("hidden_by_acl equal", "", hoursAgo(4)))
	r.instance.Delete("incident", add("deleted equal", "never sent", hoursAgo(4)), hoursAgo(3))
	r.instance.Archive("incident", add("archived equal", "never sent", hoursAgo(4)))
	hidden, archived := add("hidden_by_acl equal", "", hoursAgo(4)), add("archived equal", "", hoursAgo(4))
	tombstoned := add("deleted equal", "", hoursAgo(4))
	sound := len(ids)
	deletedNow, updatedNow := add("deleted could_not_tell", "", hoursAgo(4)), add("not_yet_read could_not_tell", "", hoursAgo(4))
	undecided := len(ids)
	ghost, exited, stale := add("deleted loss", "", hoursAgo(4)), add("outside_filter loss", "", hoursAgo(4)), add("stale loss", "", hoursAgo(4))
	r.export()
	r.instance.Delete("incident", tombstoned)
	r.export()
	r.instance.Hide("incident", hidden)
	r.instance.Archive("incident", archived)
	r.instance.Delete("incident", deletedNow)
	r.instance.Update("incident", updatedNow, nil)
	r.instance.Delete("incident", ghost, fake.Unaudited())
	r.instance.Update("incident", exited, fake.Row{"short_description": "out"}, hoursAgo(3))
	r.instance.Update("incident", stale, nil, hoursAgo(3))
	add("missing loss", "", hoursAgo(3))

	assert.Equal(t, want, tracedStates(r.trace(1, ids)))
	rows := r.trace(1, numbers)
	require.Equal(t, want, tracedStates(rows))
	for i, row := range rows {
		if i != 4 { // Nothing tells the id of a row that was always hidden.
			assert.Equal(t, ids[i], row.ID, want[i])
		}
	}
	assert.True(t, rows[sound-1].Records[0].Deleted)
	outdated := rows[len(rows)-2]
	assert.Equal(t, []int32{1, 0}, []int32{*outdated.Instance.ModCount, *outdated.Records[0].ModCount})
	r.trace(0, ids[:sound])
	r.trace(3, ids[:undecided])
	assert.Equal(t, []string{"not_found could_not_tell", "not_found could_not_tell"},
		tracedStates(r.trace(3, []string{"INC404", strings.Repeat("e", 32)})))

	text := r.expect(0, "verify", r.path, "--id", " "+strings.ToUpper(ids[0])).Stdout
	assert.Contains(t, text, "of incident: in the topic")
	assert.Contains(t, text, "sn.incident, partition 0: stamped "+r.instance.Get("incident", ids[0])["sys_updated_on"]+", mod count 0")
}

func TestVerifyIDBeforeTheFirstRunAndOnMistakes(t *testing.T) {
	r := newCommandRig(t, 2, commandPipeline{})
	r.instance.SetAccess("sys_audit_delete", func(a *fake.Access) { a.Denied = true })
	assert.Equal(t, []string{"not_yet_read could_not_tell", "not_found could_not_tell"}, tracedStates(r.trace(3, []string{r.ids[0], "INC404"})))
	assert.NoFileExists(t, r.env["STATE"]+"/cursors.db")
	r.configure(commandPipeline{table: "start_from: now"})
	assert.Equal(t, []string{"before_start_from equal"}, tracedStates(r.trace(0, r.ids[:1])))

	for cause, args := range map[string][]string{
		"not a sys_id or a number": {"--id", "INC1^ORactive=true"},
		`"" is not a sys_id`:       {"--id", " "},
		"resend --id":              {"--id", "INC1", "--repair"},
		"leave out --since":        {"--id", "INC1", "--since", "2024-01-01"},
		"give one of them":         {"--json", "--evidence", r.path + ".json"},
	} {
		assert.Contains(t, r.expect(2, append([]string{"verify", r.path}, args...)...).Stderr, cause)
	}
}
