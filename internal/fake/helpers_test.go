package fake_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

var noon = time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)

// client talks to an instance with nothing but net/http.
type client struct {
	*fake.Instance
	t         testing.TB
	base      string
	transport http.RoundTripper
	header    http.Header
}

type reply struct {
	t      testing.TB
	status int
	header http.Header
	body   string
}

// newClient returns an instance that has the small table "thing", and a client that is logged in to it.
func newClient(t testing.TB, options fake.Options) *client {
	in := fake.New(options)
	in.Define(fake.Table{Name: "thing", Columns: []fake.Column{
		{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "n", Type: "longint"}, {Name: "owner", Reference: "sys_user"},
	}})
	c := &client{Instance: in, t: t, base: fake.URL, transport: in.Transport(),
		header: http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}}}
	c.login(fake.Password)
	return c
}

func (c *client) login(password string) {
	(&http.Request{Header: c.header}).SetBasicAuth(fake.Username, password)
}

func (c *client) request(method, path, body string) *http.Request {
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.base+path, strings.NewReader(body))
	require.NoError(c.t, err)
	req.Header = c.header.Clone()
	return req
}

func (c *client) try(req *http.Request) (reply, error) {
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	return reply{c.t, resp.StatusCode, resp.Header, string(body)}, err
}

func (c *client) do(method, path, body string) reply {
	c.t.Helper()
	r, err := c.try(c.request(method, path, body))
	require.NoError(c.t, err)
	return r
}

// list takes further parameters as name=value, without their sysparm_ prefix.
func (c *client) list(table, query string, params ...string) reply {
	c.t.Helper()
	values := url.Values{"sysparm_query": {query}}
	for _, param := range params {
		name, value, _ := strings.Cut(param, "=")
		values.Set("sysparm_"+name, value)
	}
	return c.do(http.MethodGet, "/api/now/table/"+table+"?"+values.Encode(), "")
}

// ids returns the ids of the matching things in id order, joined by spaces.
func (c *client) ids(query string, params ...string) string {
	c.t.Helper()
	return c.list("thing", query+"^ORDERBYsys_id", params...).column("sys_id")
}

func (c *client) things(ids ...string) {
	for _, id := range ids {
		c.Insert("thing", fake.Row{"sys_id": id}, fake.At(noon))
	}
}

func decode[T any](r reply) T {
	r.t.Helper()
	require.Less(r.t, r.status, http.StatusMultipleChoices, r.body)
	var envelope struct{ Result T }
	require.NoError(r.t, json.Unmarshal([]byte(r.body), &envelope), r.body)
	return envelope.Result
}

func (r reply) rows() []map[string]json.RawMessage { return decode[[]map[string]json.RawMessage](r) }

func (r reply) record() fake.Row {
	row := fake.Row{}
	for name, raw := range decode[map[string]json.RawMessage](r) {
		row[name] = strings.Trim(string(raw), `"`)
	}
	return row
}

func (r reply) column(name string) string {
	r.t.Helper()
	var values []string
	for _, row := range r.rows() {
		var value string
		require.NoError(r.t, json.Unmarshal(row[name], &value), r.body)
		values = append(values, value)
	}
	return strings.Join(values, " ")
}
