package shape_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// rig is a shaper, and the instance that it reads.
type rig struct {
	*shape.Shaper
	t      testing.TB
	conf   shape.Config
	client *servicenow.Client

	mu       sync.Mutex
	warnings []string
}

func newRig(t testing.TB, in *fake.Instance, conf shape.Config) *rig {
	t.Helper()
	address, err := servicenow.ParseURL(fake.URL)
	require.NoError(t, err)
	client, err := servicenow.New(servicenow.Config{
		URL: address, Transport: in.Transport(), Retry: servicenow.RetryPolicy{MaxAttempts: 1},
		Auth: servicenow.Auth{Type: servicenow.AuthBasic, Username: fake.Username, Secrets: servicenow.Secrets{Password: fake.Password}},
	})
	require.NoError(t, err)
	r := &rig{t: t, conf: conf, client: client}
	conf.Warn = func(text string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.warnings = append(r.warnings, text)
	}
	require.NoError(t, conf.Validate())
	r.Shaper = shape.New(catalog.New(client), conf)
	return r
}

// rows reads the table as the reader would.
func (r *rig) rows() (rows [][]byte) {
	r.t.Helper()
	page, err := r.client.List(r.t.Context(), servicenow.ListRequest{
		Table: r.conf.Table, Query: "ORDERBYsys_id", Fields: r.conf.Fields, Limit: 1000, ReferenceLinks: r.conf.ReferenceLinks,
		DisplayValues: r.conf.Display == shape.DisplayTrue || r.conf.Display == shape.DisplayAll,
	})
	require.NoError(r.t, err)
	for _, row := range page.Rows {
		rows = append(rows, row.JSON)
	}
	return rows
}

func (r *rig) shapeTable() shape.Result {
	r.t.Helper()
	result, err := r.Shape(r.t.Context(), r.rows())
	require.NoError(r.t, err)
	return result
}

func (r *rig) shapeRow(row string) shape.Result {
	r.t.Helper()
	result, err := r.Shape(r.t.Context(), [][]byte{[]byte(row)})
	require.NoError(r.t, err)
	return result
}

// members returns the JSON of each member, so that numbers are compared digit for digit.
func members(t testing.TB, body []byte) map[string]string {
	t.Helper()
	var raw map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(body, &raw), "%s", body)
	texts := map[string]string{}
	for name, value := range raw {
		texts[name] = string(value)
	}
	return texts
}

func typesOf(schema *shape.Schema) map[string]shape.Type {
	types := map[string]shape.Type{}
	for _, field := range schema.Fields {
		types[field.Name] = field.Type
	}
	return types
}

// withTable returns an instance whose table u_thing has the given columns, each name:type or name:type:table.
func withTable(specs ...string) *fake.Instance {
	in := fake.New(fake.Options{})
	in.Define(table("u_thing", specs...))
	return in
}

func table(name string, specs ...string) fake.Table {
	def := fake.Table{Name: name}
	for _, spec := range specs {
		parts := append(strings.Split(spec, ":"), "", "")
		def.Columns = append(def.Columns, fake.Column{Name: parts[0], Type: parts[1], Reference: parts[2]})
	}
	return def
}

func dictionaryReads(in *fake.Instance) int { return in.Stats().ByTable["sys_dictionary"] }
