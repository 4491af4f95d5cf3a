package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestInventoryExampleRelatesMachinesAndRetiresThem(t *testing.T) {
	r := newWriteRig(t)
	discovered := r.instance.Insert("cmdb_ci_linux_server", fake.Row{"name": "web1"})
	machine := func(id, state, more string) *kgo.Record {
		return kgo.KeyStringRecord(id, fmt.Sprintf(`{"id":%q,"name":"vm %[1]s","region":"eu-west-1","state":%q,"cpus":4%s}`, id, state, more))
	}
	r.broker.Produce(t, "in",
		machine("a", "running", `,"guest":{"hostname":"web1","os":"Linux"}`),
		kgo.KeyStringRecord("7", `{"id":7,"name":"vm b","region":"eu-west-1","state":"running","cpus":4}`),
		machine("a", "stopped", ""), &kgo.Record{Key: []byte("7")}, kgo.KeyStringRecord("c", `{"id":"c"}`))
	p := r.startFile("examples", "cloud-inventory-to-cmdb.yaml", nil)
	assert.Equal(t, 4, r.reports(p, "dead", 1)[0].Source.Offset)
	p.WaitUntil("the last changes", func() bool { return len(r.instance.Visible("cmdb_ci_vm_instance", "stateINoff,terminated")) == 2 })
	require.Equal(t, 0, p.Terminate())

	var cis, links []string
	for _, ci := range r.instance.Visible("cmdb_ci", "") {
		cis = append(cis, fmt.Sprint(ci.Get("sys_class_name"), "|", ci.Get("name"), "|", ci.Get("operational_status"), "|", ci.Get("cpus")))
	}
	for _, link := range r.instance.Rows("cmdb_rel_ci") {
		name := func(table, field string) string { return r.instance.Get(table, link[field])["name"] }
		links = append(links, name("cmdb_ci", "parent")+" "+name("cmdb_rel_type", "type")+" "+name("cmdb_ci", "child"))
	}
	assert.ElementsMatch(t, []string{
		"cmdb_ci_vm_instance|vm a|1|4", "cmdb_ci_vm_instance|vm b|6|4", "cmdb_ci_logical_datacenter|eu-west-1|1|", "cmdb_ci_linux_server|web1|1|",
	}, cis)
	assert.ElementsMatch(t, []string{
		"vm a Hosted on::Hosts eu-west-1", "vm b Hosted on::Hosts eu-west-1", "web1 Virtualized by::Virtualizes vm a",
	}, links)
	assert.Equal(t, "Linux", r.instance.Get("cmdb_ci_server", discovered)["os"])
}

func TestCMDBReportNamesEachItem(t *testing.T) {
	r := newWriteRig(t)
	r.produce(`{"className":"cmdb_ci_server","values":{"name":"web1"},"sys_object_source_info":{"source_native_key":"k"}}`)
	p := harness.StartPipeline(t, outputPipeline("servicenow_cmdb", "data_source: ServiceNow"), r.env)
	report := string(r.records(p, "ok", 1)[0].Value)
	assert.JSONEq(t, fmt.Sprintf(`{"operation":"identify","outcome":"created","table":"cmdb_ci","sys_id":%q,"number":"","status":200,
		"attempts":1,"dropped_fields":[],"source":{"topic":"in","partition":0,"offset":0},
		"items":[{"class":"cmdb_ci_server","source_native_key":"k","operation":"INSERT","sys_id":%[1]q}]}`,
		r.instance.Rows("cmdb_ci")[0]["sys_id"]), report)
}

func TestCMDBPreviewAndCheckUseTheDryRunAndAWrongSourceEndsARun(t *testing.T) {
	r := newWriteRig(t)
	existing := r.instance.Insert("cmdb_ci_server", fake.Row{"name": "web1"})
	r.instance.SetFaults(func(req fake.Request) fake.Fault {
		assert.True(t, req.IsIdentification(), "the user may read no table, and %s was asked for", req.Path)
		return fake.Fault{}
	})
	path := harness.WriteFile(t, "pipeline.yaml", outputPipeline("servicenow_cmdb", "data_source: '${SOURCE:ServiceNow}'"))
	shown := harness.MustRun(t, harness.Command{Args: []string{"preview", "--stdin", path}, Env: r.env, Stdin: `
		{"className":"cmdb_ci_server","values":{"name":"web1","os":"Linux"}}
		{"className":"cmdb_ci_appl","values":{"name":"tomcat"}}`})
	assert.Contains(t, shown, "dry run   updated: UPDATE cmdb_ci_server "+existing)
	assert.Contains(t, shown, "MISSING_DEPENDENCY")
	assert.Contains(t, checkLines(t, 0, path, r.env), "cmdb ServiceNow: a dry run takes this user and data source")

	r.env["SOURCE"] = "Typo"
	const remedy = "use a choice of cmdb_ci.discovery_source"
	assert.Contains(t, checkLines(t, 1, path, r.env), remedy)
	r.produce(`{"className":"cmdb_ci_server","values":{"name":"web2"}}`)
	p := harness.StartPipelineFile(t, path, r.env)
	assert.NotZero(t, p.Wait())
	assert.Contains(t, p.Output(), remedy)
	assert.Zero(t, r.broker.Count(t, "dead"))
	assert.Zero(t, r.instance.Stats().Writes)
}
