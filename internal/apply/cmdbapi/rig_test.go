package cmdbapi_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/cmdbapi"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	servers  = "cmdb_ci_linux_server"
	clusters = "cmdb_ci_cluster"
)

type (
	switches = fake.IdentifySettings
	rig      struct {
		*applytest.Rig[apply.Message]
		source string
	}
)

// newRig has an instance that takes its time, and creates a CI twice if two calls give it the chance.
func newRig(t *testing.T, s switches) *rig {
	s.Racing, s.NumbersFail = true, true
	latency := fake.Latency{PerRequest: 100 * time.Millisecond, PerWrite: time.Millisecond}
	r := &rig{source: "ServiceNow"}
	r.Rig = applytest.NewRig(t, fake.New(fake.Options{Settings: fake.Settings{Identify: s, Latency: latency}}), r.target)
	return r
}

func (r *rig) target(client *servicenow.Client) apply.Target[apply.Message] {
	return cmdbapi.New(client, r.source, r.Policy)
}

func with(t *testing.T, s switches, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newRig(t, s)) })
}

// readings are the ways in which an instance may answer.
var readings = map[string]switches{
	"as documented":                   {},
	"reversed":                        {Reversed: true, NoHasError: true},
	"old failures":                    {OldFailures: true},
	"all or nothing":                  {AllOrNothing: true},
	"old and all":                     {OldFailures: true, AllOrNothing: true, NoHasError: true},
	"no deduplication":                {NoDeduplication: true},
	"always partial":                  {AlwaysPartial: true},
	"filed":                           {FilesFailures: true},
	"filed, all and no deduplication": {FilesFailures: true, AllOrNothing: true, NoDeduplication: true},
}

func withEachReading(t *testing.T, test func(*rig)) {
	for name, s := range readings {
		t.Run(name, func(t *testing.T) { with(t, s, test) })
	}
}

func (r *rig) set(change func(*switches)) { r.In.Set(func(s *fake.Settings) { change(&s.Identify) }) }

func (r *rig) one(body string) apply.Result { return r.Write(r.Message("", body))[0] }

// server is an item with a native key. more goes among its values.
func server(n int, more ...string) string {
	values := append([]string{fmt.Sprintf(`"name":"web%d"`, n)}, more...)
	return fmt.Sprintf(`{"className":%q,"values":{%s},"sys_object_source_info":{"source_native_key":"i-%d"}}`,
		servers, strings.Join(values, ","), n)
}

// cluster is an item with only a name to go by.
func cluster(n int, comments string) string {
	return fmt.Sprintf(`{"className":%q,"values":{"name":"cluster%d","comments":%q}}`, clusters, n, comments)
}

func membership(member, group string) string {
	return `{"items":[` + member + `,` + group + `],"relations":[{"parent":1,"child":0,"type":"Members::Member of"}]}`
}

// tomcatOn is a payload whose application has no native key if that is empty.
func tomcatOn(host, nativeKey, version string) string {
	return fmt.Sprintf(`{"items":[{"className":"cmdb_ci_appl","values":{"name":"tomcat","version":%q},
		"sys_object_source_info":{"source_native_key":%q}},%s],"relations":[{"parent":0,"child":1,"type":"Runs on::Runs"}]}`,
		version, nativeKey, host)
}

func (r *rig) messages(count int, body func(n int) string) (messages []apply.Message) {
	for n := range count {
		messages = append(messages, r.Message("", body(n)))
	}
	return messages
}

func (r *rig) byName(table string) map[string]fake.Row {
	rows := map[string]fake.Row{}
	for _, row := range r.In.Rows(table) {
		require.NotContains(r, rows, row["name"], "a CI is there twice")
		rows[row["name"]] = row
	}
	return rows
}

// links returns each relationship as "parent>child", by name.
func (r *rig) links() (links []string) {
	for _, row := range r.In.Rows("cmdb_rel_ci") {
		links = append(links, r.In.Get("cmdb_ci", row["parent"])["name"]+">"+r.In.Get("cmdb_ci", row["child"])["name"])
	}
	return links
}

// history returns the values that a field of a CI was given, without repeats.
func (r *rig) history(id, field string) (values []string) {
	for _, write := range r.In.Writes("", id) {
		if value := write.Values[field]; len(values) == 0 || values[len(values)-1] != value {
			values = append(values, value)
		}
	}
	return values
}

func (r *rig) writes() []fake.Request {
	return slices.DeleteFunc(r.In.Requests(), func(req fake.Request) bool { return !req.IsWrite() })
}

// calls returns the number of items in each writing request.
func (r *rig) calls() (sizes []int) {
	for _, req := range r.writes() {
		var sent struct{ Items []json.RawMessage }
		require.NoError(r, json.Unmarshal(req.Body, &sent))
		sizes = append(sizes, len(sent.Items))
	}
	return sizes
}
