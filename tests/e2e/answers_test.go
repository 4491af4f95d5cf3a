package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

// gatewayTo serves the instance under /itsm/prod, to requests that carry the key.
func gatewayTo(t *testing.T, in *fake.Instance) (address string) {
	routes := http.NewServeMux()
	routes.HandleFunc("/itsm/prod/", func(w http.ResponseWriter, r *http.Request) {
		if assert.Equal(t, "key #1", r.Header.Get("X-Gateway-Key"), r.URL.Path) {
			http.StripPrefix("/itsm/prod", in).ServeHTTP(w, r)
		}
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}

const gatewayPipeline = `
http: {enabled: false}
input:
  servicenow_table:
    url: &url '${URL}'
    base_path: &path '${BASE_PATH:}'
    headers: &headers {X-Gateway-Key: '${KEY}'}
    auth: &auth {type: oauth2, client_id: fake-client, client_secret: fake-client-secret}
    retry: {max_attempts: 1}
    tables: [name: incident]
    checkpoint_cache: cursors
    stop_when_caught_up: true
  processors:
    - mapping: root.short_description = this.short_description
output:
  servicenow_table: {url: *url, base_path: *path, headers: *headers, auth: *auth, table: change_request, operation: create, batch_api: true}
cache_resources: [{label: cursors, memory: {}}]`

func TestReadsWritesBatchesAndTokensPassAGateway(t *testing.T) {
	t.Parallel()
	in := fake.New(fake.Options{})
	in.Seed("incident", fake.Seeding{Rows: 20})
	file, address := harness.WriteFile(t, "p.yaml", gatewayPipeline), gatewayTo(t, in)
	env := harness.Env{"URL": address, "BASE_PATH": "itsm/prod/", "KEY": "key #1"}
	for _, command := range []string{"check", "run", "echo"} {
		result := cliRun(t, env, command, file)
		require.Zero(t, result.Code, result.Output)
		assert.NotContains(t, result.Output, "key #1")
	}
	assert.Len(t, in.Rows("change_request"), 20)
	assert.Contains(t, fmt.Sprint(in.Requests()), "/api/now/v1/batch")

	pathInURL := cliRun(t, harness.Env{"URL": address + "/itsm/prod", "KEY": "key #1"}, "check", file)
	assert.Equal(t, 1, pathInURL.Code)
	assert.Contains(t, pathInURL.Output, "base_path: /itsm/prod")
	assert.Regexp(t, `HTTP 404.*base_path`, pathInURL.Output)
}

func TestAMigratedSourceKeepsItsGateway(t *testing.T) {
	r := newMigrateRig(t)
	r.instance.Insert("incident", nil)
	r.url = gatewayTo(t, r.instance) + "/itsm/prod"
	r.broker.CreateTopic(t, "rows", 1)
	env := r.env()
	env["SERVICENOW_HEADER_X_GATEWAY_KEY"] = "key #1"
	pipeline := migrated(t, r.confluent("io.confluent.connect.servicenow.ServiceNowSourceConnector", migrateConfig{
		"servicenow.table": "incident", "kafka.topic": "rows", "oauth2.client.id": fake.ClientID, "oauth2.client.headers": "X-Gateway-Key:key #1",
	}), "--start-from", "beginning")
	assert.NotContains(t, pipeline, "key #1")
	r.process = harness.StartPipeline(t, pipeline, env)
	r.records("rows", 1)
}

func TestPagesShrinkOnACancellationInOtherWords(t *testing.T) {
	t.Parallel()
	for _, how := range []fake.FaultKind{fake.CancelledInResult, fake.CancelledCut, fake.CancelledOnly, fake.Cancelled500} {
		r := newReadRig(t)
		r.in.Seed("incident", fake.Seeding{Rows: 300})
		r.in.Set(func(s *fake.Settings) { s.OtherWords, s.CancelAbove, s.CancelAs = true, 40, how })
		code, output := r.export("[name: incident]")
		require.Zero(t, code, output)
		assert.Len(t, r.messages(), 300, how)
	}
}

func TestWritesGetTheSameVerdictsInOtherWords(t *testing.T) {
	t.Parallel()
	in := fake.New(fake.Options{Settings: fake.Settings{OtherWords: true}})
	in.SetAccess("incident", func(a *fake.Access) {
		a.BusinessRule = func(a fake.Attempt) string { return map[string]string{"bad": "Guard"}[a.Row["short_description"]] }
	})
	server := in.Serve()
	t.Cleanup(server.Close)
	result := cliRun(t, harness.Env{"URL": server.URL}, "run", harness.WriteFile(t, "p.yaml", `
http: {enabled: false}
input:
  generate:
    count: 8
    interval: ''
    mapping: |
      let n = counter()
      meta id = "%032d".format($n)
      root.short_description = if $n > 6 { "good" } else { "bad" }
output:
  servicenow_table:
    url: '${URL}'
    auth: {username: kafka, password: fake-password}
    table: incident
    operation: upsert
    sys_id: '${! @id }'
    error_output: errors
output_resources: [{label: errors, stdout: {}}]`))
	require.Zero(t, result.Code, result.Output)
	assert.Len(t, in.Rows("incident"), 2)
	assert.Equal(t, 6, strings.Count(result.Stdout, `"class":"business_rule"`), result.Stdout)
	assert.Contains(t, result.Stdout, "Vorgang fehlgeschlagen")
}

func TestEachRefusalNamesItsOwnRemedy(t *testing.T) {
	t.Parallel()
	for remedy, settings := range map[string]fake.Settings{
		"useraccount scope": {ScopeRestricted: true}, "snc_platform_rest_api_access": {APIACLDenied: true}, "not its label": {OtherWords: true},
	} {
		server := fake.New(fake.Options{Settings: settings, Bare: true}).Serve()
		t.Cleanup(server.Close)
		result := cliRun(t, harness.Env{"URL": server.URL, "KEY": ""}, "check", harness.WriteFile(t, "p.yaml", gatewayPipeline))
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Output, remedy)
		assert.NotContains(t, result.Output, "a role that the table's ACLs accept")
	}
}

func TestARegistrysConflictWithoutACodeStopsThePipelineWithItsReason(t *testing.T) {
	t.Parallel()
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusConflict)
		_, _ = fmt.Fprint(w, `{"error_code":0,"message":"Incompatible artifact: rows-value"}`)
	}))
	t.Cleanup(registry.Close)
	r := newReadRig(t)
	r.in.Insert("incident", nil)
	p := harness.StartPipeline(t, strings.NewReplacer(
		"TABLES", "[name: incident]\n    schema_mode: strings",
		"  processors:\n", "  processors:\n    - schema_registry_encode: {url: '"+registry.URL+"', subject: rows-value, schema_metadata: schema, format: avro}\n",
	).Replace(readPipeline)+"shutdown_timeout: 2s", r.env)
	assert.Equal(t, 1, p.Wait())
	assert.Contains(t, p.Output(), "Incompatible artifact: rows-value")
	assert.Empty(t, r.messages())
}
