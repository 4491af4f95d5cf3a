package cmdbapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/cmdbapi"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestValuesGoAsStrings(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		result := r.one("\ufeff" + `{"className":"cmdb_ci_linux_server","internal_id":7,
			"values":{"name":"web1","cpu_count":4,"ram":1.6e4,"monitor":true,"os":null,"sys_updated_on":"2020-01-01 00:00:00",
				"asset_tag":12345678901234567890,"install_date":"2026-01-31T10:00:00+02:00","owned_by":{"value":"u1","link":"x"}},
			"lookup":[{"className":"cmdb_serial_number","values":{"serial_number":99}}],"settings":{"updateWithoutSwitch":true},
			"sys_object_source_info":{"source_native_key":42,"source_recency_timestamp":"2026-01-31T23:59:59Z"}}` + "\r\n")
		require.NoError(r, result.Err)
		assert.JSONEq(r, `{"items":[{"className":"cmdb_ci_linux_server",
			"values":{"name":"web1","cpu_count":"4","ram":"16000","monitor":"true","asset_tag":"12345678901234567890",
				"install_date":"2026-01-31 08:00:00","owned_by":"u1"},
			"lookup":[{"className":"cmdb_serial_number","values":{"serial_number":"99"}}],"settings":{"updateWithoutSwitch":true},
			"sys_object_source_info":{"source_name":"ServiceNow","source_native_key":"42","source_recency_timestamp":"2026-01-31 23:59:59"}}]}`,
			string(r.writes()[0].Body))
		assert.Equal(r, []string{"sys_updated_on"}, result.Dropped)
	})
}

func TestABadMessageIsRejectedUnsentWithARemedy(t *testing.T) {
	pair := func(rest string) string { return `{"items":[` + server(1) + `,` + server(2) + `],` + rest + `}` }
	for body, words := range map[string]string{
		``:                                   "is empty",
		`[` + server(1) + `]`:                "unarchive",
		`{"name":"web1"}`:                    "neither className nor items",
		`{"items":[]}`:                       "no items",
		`{"items":[null]}`:                   "className",
		`{"items":{}}`:                       `"/items" must be a list`,
		`{"className":"a","values":[]}`:      `"/values" must be an object`,
		`{"className":"a","internal_id":[]}`: `"/internal_id" must be text`,
		`{"className":"a","settings":{"updateWithoutSwitch":"true"}}`:                                                              "must be true or false",
		`{"items":[{"className":"a","related":[{"className":"b","internal_id":"x"}]}],"relations":[{"parent_id":"x","type":"a"}]}`: "an item of its own",
		`{"className":"Linux Server"}`:                                                        "not a table's name",
		`{"className":"a","value":{}}`:                                                        `no member "/value"`,
		server(1, `"name":"again"`):                                                           "duplicate",
		server(1, `"tags":{"a":"b"}`):                                                         `"tags" is an object or a list`,
		server(1, `"ram":1e999`):                                                              "exponent",
		server(1, "\"os\":\"caf\xe9\""):                                                       "UTF-8",
		pair(`"relation":[]`):                                                                 `no member "/relation"`,
		pair(`"relations":[{"child":0}]`):                                                     "no type",
		pair(`"relations":[{"parent":2,"child":0,"type":"a"}]`):                               "both ends must be in the same message",
		pair(`"relations":[{"parent":"1","child":0,"type":"a"}]`):                             "must be a whole number",
		pair(`"relations":[{"parent_id":"x","child":0,"type":"a"}]`):                          `parent_id "x"`,
		pair(`"relations":[{"child":0,"type":"a"}]`):                                          "no parent",
		pair(`"referenceItems":[{"referenced":"x","referencedBy":"y"}]`):                      `internal_id "y"`,
		`{"items":[{"className":"a","internal_id":"x"},{"className":"a","internal_id":"x"}]}`: "used twice",
		`{"className":"a","related":[{"className":"b","related":[]}]}`:                        `no member "/related/0/related"`,
		`{"items":[` + strings.Repeat(server(1)+",", 500) + server(1) + `]}`:                  "501 items, and the limit is 500",
		server(1, `"os":"`+strings.Repeat("x", 4<<20)+`"`):                                    "limit is 4 MiB",
		server(1, `"os":`+strings.Repeat("[", 100_000)):                                       "not valid JSON",
	} {
		with(t, switches{}, func(r *rig) {
			result := r.one(body)
			assert.ErrorContains(r, result.Err, words, "%.100s", body)
			assert.Equal(r, apply.ClassInvalid, result.Class, "%.100s", body)
			assert.Empty(r, r.calls())
		})
	}
}

func TestALargeItemThatIsNamedOftenIsNotCopiedEachTime(t *testing.T) {
	const count = 2000
	var lookups []string
	for n := range count {
		lookups = append(lookups, fmt.Sprintf(`{"className":"cmdb_serial_number","values":{"serial_number":%d}}`, n))
	}
	body := `{"items":[{"className":"cmdb_ci_appl"},{"className":"cmdb_ci_server","lookup":[` + strings.Join(lookups, ",") + `]}],
		"relations":[` + strings.Repeat(`{"parent":0,"child":1,"type":"Runs on::Runs"},`, count) + `{"parent":0,"child":1,"type":"a"}]}`
	with(t, switches{}, func(r *rig) {
		r.Started()
		allocations := testing.AllocsPerRun(1, func() { assert.NoError(r, r.target(r.Client).Plan(r.Message("", body)).Invalid) })
		assert.Less(r, allocations, 200.0*count)
	})
}

func TestATombstoneIsRejectedWithTheAdviceToRetire(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		assert.ErrorContains(r, r.Write(apply.Message{Key: "i-1", Tombstone: true})[0].Err, "retire the CI")
	})
}

func TestEachItemIsReportedWithItsOperationAndID(t *testing.T) {
	with(t, switches{Reversed: true, MaskedAttributes: []string{"os"}}, func(r *rig) {
		existing := r.In.Insert("cmdb_ci_server", fake.Row{"name": "WEB1"})
		result := r.one(membership(server(1, `"os":"Linux"`), cluster(1, "")))
		assert.Equal(r, cmdbapi.Items{
			{Class: servers, NativeKey: "i-1", Operation: "UPDATE_WITH_UPGRADE", SysID: existing},
			{Class: clusters, Operation: "INSERT", SysID: r.byName(clusters)["cluster1"]["sys_id"]},
		}, result.Details)
		assert.Equal(r, apply.Created, result.Outcome)
		assert.Equal(r, existing, result.SysID)
		assert.Equal(r, []string{"os"}, result.Dropped)

		renamed := r.one(strings.Replace(server(1), "web1", "renamed", 1))
		assert.Equal(r, cmdbapi.Items{{Class: servers, NativeKey: "i-1", Operation: "UPDATE", SysID: existing}}, renamed.Details)
		assert.Equal(r, apply.Updated, renamed.Outcome)
	})
}

func TestARehearsalAsksTheDryRunAndWritesNothing(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		existing := r.one(server(1)).SysID
		rehearsal := apply.NewRehearsal(r.Client, r.target(r.Client), r.Policy, r)
		defer rehearsal.Close()
		try := func(body string) apply.Rehearsed {
			rehearsed, err := rehearsal.Try(r.Context(), r.Message("", body))
			require.NoError(r, err)
			return rehearsed
		}
		first := try(membership(server(1, `"os":"Linux"`), cluster(1, "")))
		assert.Equal(r, cmdbapi.Items{
			{Class: servers, NativeKey: "i-1", Operation: "UPDATE", SysID: existing}, {Class: clusters, Operation: "INSERT"},
		}, first.Result.Details)
		assert.False(r, first.Follows)
		assert.True(r, try(cluster(1, "later")).Follows)
		assert.ErrorContains(r, try(`{"className":"cmdb_ci_appl","values":{"name":"tomcat"}}`).Result.Err, "MISSING_DEPENDENCY")
		assert.Len(r, r.In.Writes("", ""), 1)
	})
}
