//go:build contract

package contract

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// An instance without the API, or a user without its role, only makes these UNAVAILABLE.
const forCMDB reliance = "servicenow_cmdb"

var cmdbAssumptions = []assumption{
	{"ci-dry-run", forCMDB, "a dry run has a result for each item and relation, by inputIndices", func(t *trial) {
		answer := t.identify("queryEnhanced", "ServiceNow", t.relatedServers("dry"))
		t.expect(answer.Items.of(0).Operation == "INSERT" && answer.Items.of(1).Operation == "INSERT", "the items gave %v", answer.Items)
		t.expect(answer.Relations.of(0).Operation == "INSERT", "the relation gave %v", answer.Relations)
	}},
	{"ci-repeat", forCMDB, "a repeat matches the CIs and the relation that it made before", func(t *trial) {
		if t.fail(t.ctx.Err()); t.failure != nil {
			return
		}
		first := t.identify("enhanced", "ServiceNow", t.relatedServers("repeat"))
		second := t.identify("enhanced", "ServiceNow", t.relatedServers("repeat"))
		t.removeLater(first, second)
		for i := range 2 {
			made, found := first.Items.of(i), second.Items.of(i)
			t.expect(made.Operation == "INSERT" && len(made.SysID) == 32 && found.SysID == made.SysID, "item %d gave %v, then %v", i, made, found)
		}
		t.expect(second.Relations.of(0).Operation == "NO_CHANGE", "the relation gave %v", second.Relations)
	}},
	{"ci-data-source", forCMDB, "a dry run shows a data source that is not a choice", func(t *trial) {
		result := fmt.Sprint(t.identify("queryEnhanced", t.marker, `{"items":[`+t.server("source")+`]}`).Items)
		t.expect(strings.Contains(result, "INVALID_INPUT_DATA") || strings.Contains(result, "INCOMPLETE"), "it gave %s", result)
	}},
	{"ci-no-partial", eitherWay, "without partial payloads, an item with nothing to match on is an error at its index", func(t *trial) {
		result := t.identify("queryEnhanced", "ServiceNow", `{"items":[`+namelessServer+`]}`).Items
		t.expect(len(result.of(0).Errors) > 0, "it gave %v", result)
	}},
	{"ci-neighbours", eitherWay, "a bad item does not spoil the others", func(t *trial) {
		result := t.identify("queryEnhanced", "ServiceNow", `{"items":[`+namelessServer+`,`+t.server("good")+`]}`).Items
		t.expect(result.of(1).Operation == "INSERT" && len(result.of(1).Errors) == 0, "they gave %v", result)
	}},
	{"ci-merge", eitherWay, "equal items are merged into one result", func(t *trial) {
		result := t.identify("queryEnhanced", "ServiceNow", `{"items":[`+t.server("twice")+`,`+t.server("twice")+`]}`).Items
		t.expect(len(result.of(0).InputIndices) == 2, "they gave %v", result)
	}},
	{"ci-namesakes", eitherWay, "but not equal applications on two servers", func(t *trial) {
		const app = `{"className":"cmdb_ci_appl","values":{"name":"tomcat","running_process_command":"java"}}`
		result := t.identify("queryEnhanced", "ServiceNow", `{"items":[`+app+`,`+app+`,`+t.server("one")+`,`+t.server("two")+
			`],"relations":[{"parent":0,"child":2,"type":"Runs on::Runs"},{"parent":1,"child":3,"type":"Runs on::Runs"}]}`).Items
		t.expect(len(result.of(1).InputIndices) == 1 && len(result.of(1).Errors) == 0, "they gave %v", result)
	}},
}

func init() {
	for names, s := range map[string]fake.IdentifySettings{
		"ci-dry-run ci-repeat":   {ForgetsRelations: true},
		"ci-data-source":         {DryRunAnySource: true},
		"ci-namesakes":           {MergesNamesakes: true},
		"ci-no-partial":          {AlwaysPartial: true},
		"ci-neighbours ci-merge": {AllOrNothing: true, NoDeduplication: true},
	} {
		sabotages[names] = setting(func(settings *fake.Settings) { settings.Identify = s })
	}
}

const namelessServer = `{"className":"cmdb_ci_linux_server","values":{"os":"Linux"}}`

func (t *trial) server(name string) string {
	return fmt.Sprintf(`{"className":"cmdb_ci_linux_server","values":{"name":"%s-%s"}}`, t.marker, name)
}

func (t *trial) relatedServers(name string) string {
	return `{"items":[` + t.server(name+"-1") + `,` + t.server(name+"-2") +
		`],"relations":[{"parent":0,"child":1,"type":"Depends on::Used by"}]}`
}

type (
	identified struct{ Items, Relations ciResults }
	ciResults  []ciResult
	ciResult   struct {
		Operation, SysID string
		InputIndices     []int
		Errors           []struct{ Error string }
	}
)

// of is zero if the input has no result.
func (all ciResults) of(input int) ciResult {
	if at := slices.IndexFunc(all, func(r ciResult) bool { return slices.Contains(r.InputIndices, input) }); at >= 0 {
		return all[at]
	}
	return ciResult{}
}

func (t *trial) identify(endpoint, source, payload string) identified {
	var answer struct{ Result identified }
	resp, err := t.send(servicenow.Request{
		Method: http.MethodPost, Path: "/api/now/identifyreconcile/" + endpoint, Body: []byte(payload),
		Query: url.Values{"sysparm_data_source": {source}, "options": {"partial_payloads:false,partial_commits:true,deduplicate_payloads:true"}},
	})
	if t.fail(err); err == nil {
		t.fail(json.Unmarshal(resp.Body, &answer))
	}
	return answer.Result
}

// removeLater has the CIs of some commits deleted at the end. With them a real instance deletes their relationships.
func (t *trial) removeLater(answers ...identified) {
	var inserted []string
	for _, answer := range answers {
		for _, item := range answer.Items {
			if item.Operation == "INSERT" && item.SysID != "" {
				inserted = append(inserted, item.SysID)
			}
		}
	}
	if inserted == nil && (t.failure == nil || apply.NotOffered(t.failure)) {
		return // None was made, and this user may have no right to search for them.
	}
	marked := servicenow.ListRequest{Table: "cmdb_ci_linux_server", Query: "nameSTARTSWITH" + t.marker, Fields: []string{"sys_id", "name"}}
	isMine := func(row record) bool { return strings.HasPrefix(row.get("name"), t.marker) }
	t.undo = append(t.undo, func() error { return t.deleteMarked(inserted, marked, isMine) })
}
