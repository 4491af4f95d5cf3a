package e2e

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func (r *recipeRig) command(stdin string, args ...string) harness.Result {
	return harness.Run(r.t, harness.Command{Args: args, Env: r.env, Stdin: stdin})
}

// succeed runs a command that has to exit 0.
func (r *recipeRig) succeed(args ...string) harness.Result {
	r.t.Helper()
	result := r.command("", args...)
	require.Zero(r.t, result.Code, result.Output)
	return result
}

// initialize returns what init prints, which has passed check, and its tables by name.
func (r *recipeRig) initialize(args ...string) (text string, tables map[string]map[string]string) {
	r.t.Helper()
	text = r.succeed(append([]string{"init"}, args...)...).Stdout
	r.succeed("check", harness.WriteFile(r.t, "pipeline.yaml", text))
	var pipeline struct {
		Input struct {
			Reader struct{ Tables []map[string]string } `yaml:"servicenow_table"`
		}
	}
	require.NoError(r.t, yaml.Unmarshal([]byte(text), &pipeline))
	tables = map[string]map[string]string{}
	for _, table := range pipeline.Input.Reader.Tables {
		tables[table["name"]] = table
		delete(table, "name")
	}
	return text, tables
}

func TestFromNothingToARunningPipelineWithNoFileEdited(t *testing.T) {
	t.Parallel()
	env, dir := harness.StartFakeCommand(t, "--kafka", "127.0.0.1:0", "--rows", "30", "--churn", "0"), t.TempDir()
	env["SNCONNECT_HTTP_ADDRESS"] = harness.FreeAddr(t)
	command := func(args ...string) harness.Command { return harness.Command{Args: args, Env: env, Dir: dir} }
	run := func(args ...string) string { return harness.MustRun(t, command(args...)) }
	kafka := harness.Broker{Addrs: []string{env["KAFKA_BROKERS"]}}

	assert.Regexp(t, `(?m)^incident +Incident +task +yes$`, run("tables"))
	assert.Regexp(t, `(?m)^caller_id +reference to sys_user$`, run("tables", "incident"))
	assert.Contains(t, run("tables", "--json", "change"), `"name": "change_request"`)

	pipeline := run("init", "--table", "incident", "change_request")
	assert.NotContains(t, pipeline, env["SERVICENOW_PASSWORD"])
	require.NoError(t, os.WriteFile(filepath.Join(dir, "pipeline.yaml"), []byte(pipeline), 0o600))
	run("lint", "pipeline.yaml")

	previewed := func() int { return strings.Count(run("preview", "pipeline.yaml"), "topic     servicenow.incident\n") }
	assert.Equal(t, 10, previewed())
	assert.NoFileExists(t, filepath.Join(dir, "snconnect.db"))
	assert.Contains(t, run("check", "pipeline.yaml"), "servicenow.incident: does not exist yet")

	p := harness.Start(t, command("run", "pipeline.yaml"))
	assert.Len(t, kafka.WaitForRecords(t, "servicenow.incident", 30), 30, "the preview has taken none of them")
	assert.Len(t, kafka.WaitForRecords(t, "servicenow.change_request", 3), 3)
	assert.Equal(t, 10, previewed(), "while the pipeline holds its checkpoints")
	status := run("status", "pipeline.yaml")
	assert.Contains(t, status, "incident")
	assert.Contains(t, status, "change_request")
	assert.Zero(t, p.Terminate())
}

func TestHelpGroupsEveryCommandByTask(t *testing.T) {
	t.Parallel()
	help := harness.MustRun(t, harness.Command{Args: []string{"--help"}})
	assert.Regexp(t, `Start on your instance:\n +tables .*\n +init .*\n +preview .*\n +check .*\n +run .*\n +replicate .*\n\n`, help)
	assert.Regexp(t, `More:\n +streams .*\n +help, h .*\n\n`, help, "a new command needs a place in tasks")
}

func TestInitPicksEachTablesCursorAndDeletes(t *testing.T) {
	r := newRecipeRig(t, fake.Settings{})
	r.Define(fake.Table{Name: "u_sla", Columns: []fake.Column{{Name: "task", Reference: "task"}}})
	r.Define(fake.Table{Name: "u_unaudited", NoAuditDelete: true})
	r.Define(fake.Table{Name: "u_stampless", NoUpdate: true})
	r.Define(fake.Table{Name: "u_guarded"})
	r.Define(fake.Table{Name: "u_unstamped"})
	r.DefineView(fake.View{Name: "incident_sla", Tables: []fake.ViewTable{
		{Table: "incident", Prefix: "inc"}, {Table: "u_sla", Prefix: "sla", On: "task", Equals: "inc_sys_id"},
	}})
	r.DefineView(fake.View{Name: "u_left", Tables: []fake.ViewTable{
		{Table: "incident", Prefix: "inc"}, {Table: "u_sla", Prefix: "a", On: "task", Equals: "inc_sys_id", LeftJoin: true},
	}})
	ids := []string{strings.Repeat("0", 32), strings.Repeat("1", 32), strings.Repeat("2", 32)}
	for _, id := range ids {
		r.Insert("incident", fake.Row{"sys_id": id})
	}
	r.Delete("incident", ids[2])
	r.Update("incident", ids[0], fake.Row{"comments": "hello"})
	// In the left join, the row with no second part lies beyond the sample.
	for range 30 {
		r.Insert("u_sla", fake.Row{"task": ids[0]})
	}
	for _, table := range []string{"u_unaudited", "u_stampless", "u_guarded"} {
		r.Insert(table, nil)
	}
	r.Insert("u_unstamped", nil, fake.Unstamped())
	r.HideField("u_stampless", "sys_created_on")
	r.HideField("u_guarded", "sys_updated_on")

	want := map[string]map[string]string{
		"incident":          {"deletes": "tombstone"},
		"change_request":    {"deletes": "tombstone"}, // It is empty.
		"sys_user":          {"deletes": "tombstone"},
		"sys_db_object":     {},
		"u_unaudited":       {},
		"sys_journal_field": {"cursor_field": "sys_created_on"},
		"syslog":            {"cursor_field": "sys_created_on"}, // It is empty.
		"incident_sla":      {"id_field": "sla_sys_id", "cursor_field": "sla_sys_updated_on"},
		"u_left":            {"id_field": "inc_sys_id", "cursor_field": "inc_sys_updated_on"},
		"u_stampless":       {"full_refresh_interval": "24h"},
		"u_guarded":         {"full_refresh_interval": "24h"},
		"u_unstamped":       {"full_refresh_interval": "24h"},
	}
	args := []string{"--table", "Incident, incident"}
	for name := range want {
		args = append(args, "--table", name)
	}
	text, tables := r.initialize(args...)
	assert.Equal(t, want, tables)
	assert.Contains(t, text, "no_audit_delete")
	assert.Contains(t, text, "may not read its sys_updated_on")
	assert.Zero(t, r.Stats().Writes)

	r.SetAccess("sys_dictionary", func(a *fake.Access) { a.Denied = true })
	delete(want, "syslog")
	delete(want, "u_unaudited")
	_, tables = r.initialize(args...)
	assert.Subset(t, tables, want, "rows alone tell as much")
}

func TestInitLeavesDeletesOffWhereTheAuditIsDeniedAndQuotesTheInstanceAsText(t *testing.T) {
	r := newRecipeRig(t, fake.Settings{})
	r.Seed("incident", fake.Seeding{Rows: 1})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch {
		case req.Header.Get("X-Gateway-Key") != "#key":
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(req.URL.Path, "sys_audit_delete"):
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, `{"error": {"message": "${SERVICENOW_PASSWORD}\n\u2028${UNSET}\noutput: {drop: {}}"}, "status": "failure"}`)
		default:
			r.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(server.Close)
	r.env["SERVICENOW_URL"], r.env["SERVICENOW_HEADER_X_GATEWAY_KEY"] = server.URL, "#key"

	text, tables := r.initialize("--table", "incident")
	assert.Empty(t, tables["incident"])
	assert.Contains(t, text, "Deletes are off: deletes needs to read sys_audit_delete")
	assert.Contains(t, text, "{UNSET}")
	assert.Equal(t, 1, strings.Count(text, "${SERVICENOW_PASSWORD}"))
	assert.NotContains(t, text, "#key")
}

func TestInitTakesEveryLoginAndWritesNoSecret(t *testing.T) {
	const awkward = ` #a: 'b' "${c}" *d\`
	r := newRecipeRig(t, fake.Settings{Password: awkward, ClientSecret: "123456", Username: "o'brien"})
	r.Seed("incident", fake.Seeding{Rows: 1})
	address := r.env["SERVICENOW_URL"]
	user := harness.Env{"SERVICENOW_USERNAME": "o'brien", "SERVICENOW_PASSWORD": awkward}
	client := harness.Env{"SERVICENOW_CLIENT_ID": fake.ClientID, "SERVICENOW_CLIENT_SECRET": "123456"}
	for shows, logins := range map[string][]harness.Env{
		"password: |2-":             {user},
		"password_file:":            {{"SERVICENOW_USERNAME": "o'brien", "SERVICENOW_PASSWORD_FILE": harness.WriteFile(t, "secret", awkward)}},
		"grant: client_credentials": {client},
		"grant: password":           {user, client},
		"type: api_key":             {{"SERVICENOW_API_KEY": fake.APIKey}},
	} {
		r.env = harness.Env{"SERVICENOW_URL": address}
		for _, login := range logins {
			maps.Copy(r.env, login)
		}
		text, tables := r.initialize("--table", "incident")
		assert.Contains(t, text, shows)
		assert.NotRegexp(t, regexp.QuoteMeta(awkward)+"|123456|"+fake.APIKey, text)
		assert.Equal(t, "event", tables["incident"]["deletes"], "a tombstone would be a blank line on standard output")
	}
	assert.Zero(t, r.Stats().FailedLogins)

	r.env = nil
	file := harness.WriteFile(t, ".env", "SERVICENOW_URL="+address+"\r\nSERVICENOW_API_KEY="+fake.APIKey+"\r\n")
	assert.Contains(t, r.succeed("init", "--env-file", file, "--table", "incident").Stdout, "stdout: {}")
}

func TestInitSaysWhatToMendAndPrintsNoPipeline(t *testing.T) {
	r := newRecipeRig(t, fake.Settings{})
	r.Seed("incident", fake.Seeding{Rows: 1})
	fails := func(code int, args []string, texts ...string) {
		t.Helper()
		result := r.command("", append([]string{"init"}, args...)...)
		assert.Equal(t, code, result.Code)
		assert.Empty(t, result.Stdout)
		for _, text := range texts {
			assert.Contains(t, result.Stderr, text)
		}
	}
	fails(2, nil, "--table incident")
	r.SetAccess("task", func(a *fake.Access) { a.Denied = true })
	fails(1, []string{"--table", "incidnet,task,sys_user"}, "did you mean incident?", "table task:")
	r.SetAccess("sys_user", func(a *fake.Access) { a.NoRangeFields = []string{"sys_updated_on"} })
	fails(1, []string{"--table", "sys_user"}, "query_range")

	r.Set(func(s *fake.Settings) { s.RateLimit, s.RateWindow = 2, 1000*time.Hour })
	fails(1, []string{"--table", "incident"}, "rate limit")
	r.Set(func(s *fake.Settings) { s.RateLimit = 0 })

	r.env["SERVICENOW_PASSWORD"] = "wrong"
	fails(1, []string{"--table", "incident"}, "refused the credentials")
	once := r.Stats().FailedLogins
	fails(1, []string{"--table", "incident,task,sys_user,cmdb_ci"}, "refused the credentials")
	assert.Equal(t, 2*once, r.Stats().FailedLogins, "more tables do not mean more tries")

	r.env["SERVICENOW_PASSWORD"] = ""
	fails(1, []string{"--table", "incident"}, "SERVICENOW_PASSWORD")
	r.env = nil
	fails(1, []string{"--table", "incident"}, "SERVICENOW_URL is not set")
}
