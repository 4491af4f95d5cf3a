package tableapi_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
)

func (r *rig) denyDictionary() {
	r.In.SetAccess("sys_dictionary", func(a *fake.Access) { a.Denied = true })
}

func TestBodyBecomesTheInstancesForms(t *testing.T) {
	const row = `"sys_updated_on":"2026-01-31T08:00:00Z","sys_mod_count":3,`
	cases := map[string]struct{ fields, want string }{
		"numbers stay exact": {
			`"order":9007199254740993,"description":0.10,"cause":1.5e21,"location":25E-4,"active":false`,
			`"order":"9007199254740993","description":"0.10","cause":"1500000000000000000000","location":"0.0025","active":"false"`,
		},
		"system fields":  {row + `"sys_created_by":"x","sys_tags":"","state":"2"`, `"state":"2"`},
		"raw reference":  {`"caller_id":{"link":"https://x/api/now/table/sys_user/u1","value":"u1"}`, `"caller_id":"u1"`},
		"both values":    {`"state":{"display_value":"In Progress","value":"2"}`, `"state":"2"`},
		"label and link": {`"caller_id":{"display_value":"Agent","link":"https://x/api/now/table/sys_user/u1"}`, `"caller_id":"u1"`},
		"siblings":       {row + `"caller_id":"u1","caller_id_display_value":"Agent","caller_id_link":"https://x"`, `"caller_id":"u1"`},
		"dot-walks":      {`"caller_id.name":"Agent","state":"2"`, `"state":"2"`},
		"date-time":      {`"opened_at":"2026-01-31T09:30:00.5+01:00"`, `"opened_at":"2026-01-31 08:30:00"`},
		"other offsets": {
			`"opened_at":"2026-01-31 09:30:00 +0100","closed_at":"2026-01-31T09:30:00"`, `"opened_at":"2026-01-31 08:30:00","closed_at":"2026-01-31 09:30:00"`,
		},
		"time-like text":  {`"description":"2026-01-31T08:00:00Z"`, `"description":"2026-01-31T08:00:00Z"`},
		"duration":        {row + `"business_duration":90061`, `"business_duration":"1970-01-02 01:01:01"`},
		"list":            {`"watch_list":["a","b"],"group_list":[]`, `"watch_list":"a,b","group_list":""`},
		"empty journal":   {`"work_notes":"","comments":null,"state":"2"`, `"state":"2"`},
		"journal history": {row + `"work_notes":"31/01/2026 08:00:00 - Agent (Work notes)\nold\n\n","comments":"new"`, `"comments":"new"`},
	}
	for name, c := range cases {
		for suffix, readable := range map[string]bool{"": true, " without a dictionary": false} {
			run(t, name+suffix, func(r *rig) {
				if !readable {
					r.denyDictionary()
				}
				r.In.Insert("incident", fake.Row{"sys_id": "a"})
				result := r.one("patch", "\ufeff"+`{"sys_id":"a",%s}`+"\r\n", c.fields)
				require.NoError(r, result.Err)
				assert.Equal(r, "{"+c.want+"}", string(result.Request))
			})
		}
	}
}

func TestFieldPolicies(t *testing.T) {
	for name, c := range map[string]struct {
		set           func(*tableapi.Config)
		fields        string
		want, problem string
		dropped       []string
	}{
		"unknown fails":    {fields: `"State":1`, problem: "has no field State"},
		"unknown dropped":  {set: func(c *tableapi.Config) { c.OnUnknownField = tableapi.UnknownDrop }, fields: `"x":{}`},
		"unknown reported": {set: func(c *tableapi.Config) { c.OnUnknownField = tableapi.UnknownReport }, fields: `"x":1`, dropped: []string{"x"}},
		"unknown sent":     {set: func(c *tableapi.Config) { c.OnUnknownField = tableapi.UnknownSend }, fields: `"x":1`, want: `,"x":"1"`, dropped: []string{"x"}},
		"null omitted":     {fields: `"cause":null`},
		"null clears":      {set: func(c *tableapi.Config) { c.OnNull = tableapi.NullClear }, fields: `"cause":null`, want: `,"cause":""`},
		"null rejected":    {set: func(c *tableapi.Config) { c.OnNull = tableapi.NullReject }, fields: `"cause":null`, problem: `"cause" is null`},
		"nested rejected":  {fields: `"cause":{"value":1}`, problem: "on_nested"},
		"nested as text": {
			set: func(c *tableapi.Config) { c.OnNested = tableapi.NestedStringify }, fields: `"cause":{"b": 1.0, "a":[1]}`, want: `,"cause":"{\"b\":1.0,\"a\":[1]}"`,
		},
		"flattened":       {set: flatten, fields: `"close":{"code":"a","notes":null}`, want: `,"close_code":"a"`},
		"flattened twice": {set: flatten, fields: `"close":{"code":"a"},"close_code":"b"`, problem: "twice"},
		"list to flatten": {set: flatten, fields: `"cause":[1]`, problem: "objects only"},
		"too deep":        {set: flatten, fields: `"a":` + strings.Repeat(`{"a":`, 20) + "1" + strings.Repeat("}", 20), problem: "16 deep"},
		"huge exponent":   {fields: `"order":1e999999999`, problem: "exponent"},
		"comma in a list": {fields: `"watch_list":["a,b"]`, problem: "comma"},
		"repeated name":   {fields: `"state":3`, problem: "not valid JSON"},
		"Latin-1":         {fields: "\"cause\":\"caf\xe9\"", problem: "not UTF-8"},
		"two objects":     {fields: `"order":1}{"order":2`, problem: "one object per message"},
	} {
		run(t, name, func(r *rig) {
			if c.set != nil {
				c.set(&r.conf)
			}
			r.In.Insert("incident", fake.Row{"sys_id": "a"})
			result := r.one("patch", `{"sys_id":"a","state":2,%s}`, c.fields)
			if c.problem != "" {
				assert.ErrorContains(r, result.Err, c.problem)
				assert.Empty(r, r.writeMethods())
				return
			}
			assert.Equal(r, `{"state":"2"`+c.want+"}", string(result.Request))
			assert.Equal(r, c.dropped, result.Dropped)
		})
	}
}

func flatten(c *tableapi.Config) { c.OnNested = tableapi.NestedFlatten }

func TestWithoutDictionaryRightsUnknownFieldsAreSentAfterOneWarning(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.denyDictionary()
		for range 3 {
			result := r.one("create", `{"state":2,"x":1}`)
			assert.Equal(r, []any{apply.Created, []string{"x"}}, []any{result.Outcome, result.Dropped})
			time.Sleep(time.Hour)
		}
		assert.Equal(r, 1, r.Warned("sys_dictionary to change"))
	})
}

func TestNewColumnIsFoundWithinAMinute(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		require.Error(r, r.one("create", `{"u_new":1}`).Err)
		r.In.AddColumn("incident", fake.Column{Name: "u_new"})
		time.Sleep(time.Minute)
		assert.NoError(r, r.one("create", `{"u_new":1}`).Err)
	})
}

func TestSilentlyDroppedFieldsAreNamed(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.access(func(a *fake.Access) { a.ProtectedFields, a.HiddenFields = []string{"urgency"}, []string{"cause"} })
		result := r.one("create", `{"urgency":1,"category":"no such","short_description":%q,"cause":"unreadable","work_notes":"n",`+
			`"knowledge":"TRUE","order":"7.0","due_date":"2026-01-31T08:00:00Z"}`, strings.Repeat("x", 200))
		assert.Equal(r, []string{"urgency", "category", "short_description"}, result.Dropped)
	})
}

func TestChoiceFieldIsCleared(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.OnNull = tableapi.NullClear
		for _, id := range []string{"a", "b"} {
			r.In.Insert("incident", fake.Row{"sys_id": id, "category": "network"})
			result := r.one("patch", `{"sys_id":%q,"category":null,"work_notes":"once"}`, id)
			assert.Equal(r, []any{apply.Updated, "", 1}, []any{result.Outcome, r.In.Get("incident", id)["category"], len(r.notes(id))})
			assert.Empty(r, result.Dropped)
		}
		assert.Len(r, r.writeMethods(), 3, "only the first needs a second request")
	})
}

func TestDisplayValuesNameReferencesAndChoices(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.InputDisplayValue = true
		result := r.one("create", `{"state":"In Progress","assignment_group":{"value":"elsewhere","display_value":"Network"},`+
			`"caller_id":"elsewhere","caller_id_display_value":"Service Desk Agent 7"}`)
		row := r.In.Get("incident", result.SysID)
		assert.Equal(r, []string{"2", "Network", "agent7"},
			[]string{row["state"], r.In.Get("sys_user_group", row["assignment_group"])["name"], r.In.Get("sys_user", row["caller_id"])["user_name"]})
		assert.Empty(r, result.Dropped)
	})
}
