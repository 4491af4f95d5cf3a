//go:build contract

package contract

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// An instance without the API, or a user without its role, only makes these UNAVAILABLE.
const (
	forImports reliance = "servicenow_import_set"
	forEvents  reliance = "servicenow_event"
)

// fakeStaging is a value of SERVICENOW_CONTRACT_STAGING: a staging table, and a text column that its maps copy.
const fakeStaging = fake.HRStaging + ".u_employee_number"

var feedAssumptions = []assumption{
	{"import", forImports, "an imported row is answered with a status for each transform map", func(t *trial) {
		verdicts := t.importRow("verdicts")
		unknown := func(v importVerdict) bool {
			return !slices.Contains([]string{"inserted", "updated", "ignored", "skipped", "error"}, v.Status)
		}
		t.expect(len(verdicts) > 0 && !slices.ContainsFunc(verdicts, unknown), "it gave %v", verdicts)
	}},
	{"import-search", "staging_lookup", "a staging row is found by its value, with its state", func(t *trial) {
		t.importRow("search")
		t.expect(t.stagedRow("search").get("sys_import_state") != "", "the row shows no sys_import_state")
	}},
	{"import-results", eitherWay, "a staging row's verdicts can be asked for again", func(t *trial) {
		first := t.importRow("results")
		table, _ := t.stagingColumn()
		path := "/api/now/import/" + table + "/" + t.stagedRow("results").id()
		again := t.importVerdicts(servicenow.Request{Method: http.MethodGet, Path: path})
		t.expect(slices.Equal(first, again), "they were %v, and then %v", first, again)
	}},
	{"event-count", forEvents, "a call is answered with the number of its events", func(t *trial) {
		answer := t.sendEvents("count", "0", "0")
		t.expect(strings.HasPrefix(answer, "2 "), "two events gave %q", answer)
	}},
	{"event-none", eitherWay, "a call without events is taken", func(t *trial) { t.sendEvents("none") }},
	{"event-repeat", forEvents, "a repeated event adds no alert, and a clear closes it; checking that needs read on em_alert", func(t *trial) {
		query := servicenow.ListRequest{Table: "em_alert", Query: "message_key=" + t.marker + "-repeat"}
		if t.list(query); t.failure != nil {
			return
		}
		for _, severity := range []string{"5", "5", "0"} {
			t.sendEvents("repeat", severity)
			t.nextSecond()
		}
		if t.failure != nil && !apply.NotOffered(t.failure) {
			t.undo = append(t.undo, t.closeAlert)
		}
		t.eventually(func() bool {
			alerts := t.list(query).rows
			return len(alerts) == 1 && alerts[0].get("state") == "Closed"
		}, "there is not just one alert, and that closed")
	}},
}

func init() {
	sabotages["import"] = setting(func(s *fake.Settings) { s.Imports.RoleMissing = true })
	sabotages["import-search"] = access(fake.HRStaging, fake.Access{DeniedAsEmpty: true})
	sabotages["import-results event-none"] = setting(func(s *fake.Settings) { s.Imports.NoRowLookup, s.Events.EmptyRefused = true, true })
	sabotages["event-count event-repeat"] = setting(func(s *fake.Settings) { s.Events.RoleMissing = fake.RoleAsNothing })
}

type importVerdict struct {
	Status string
	SysID  string `json:"sys_id"`
}

func (t *trial) stagingColumn() (table, column string) {
	table, column, _ = strings.Cut(t.staging, ".")
	t.expect(servicenow.CheckTableName(table) == nil && servicenow.CheckFieldName(column) == nil,
		"not tried; set SERVICENOW_CONTRACT_STAGING to a staging table and a column, as in %s", fakeStaging)
	return table, column
}

// stagedValue fits a column of 40 characters.
func (t *trial) stagedValue(name string) string { return t.marker + "-" + name[:3] }

func (t *trial) importRow(name string) []importVerdict {
	table, column := t.stagingColumn()
	body, _ := json.Marshal(values{column: t.stagedValue(name)}) // A map of strings always encodes.
	return t.importVerdicts(servicenow.Request{Method: http.MethodPost, Path: "/api/now/import/" + table, Body: body})
}

func (t *trial) importVerdicts(req servicenow.Request) []importVerdict {
	var answer struct{ Result []importVerdict }
	resp, err := t.send(req)
	if t.fail(err); err == nil {
		t.fail(json.Unmarshal(resp.Body, &answer))
	}
	return answer.Result
}

func (t *trial) stagedRow(name string) (row record) {
	table, column := t.stagingColumn()
	t.eventually(func() bool {
		rows := t.list(servicenow.ListRequest{Table: table, Query: column + "=" + t.stagedValue(name)}).rows
		if len(rows) == 1 {
			row = rows[0]
		}
		return row.get(column) == t.stagedValue(name)
	}, "the user does not find its row")
	return row
}

// closeAlert is for a run that was cut short between an event and its clear.
func (s *sample) closeAlert() error {
	t := &trial{sample: s}
	t.nextSecond()
	if t.sendEvents("repeat", "0"); t.failure != nil {
		return fmt.Errorf("an alert may be left open; close the one whose message_key is %s-repeat: %w", s.marker, t.failure)
	}
	return nil
}

// sendEvents makes one call with an event of each severity, and returns the words of its count.
func (t *trial) sendEvents(name string, severities ...string) string {
	var events []string
	for _, severity := range severities {
		events = append(events, fmt.Sprintf(`{"source":"snconnect","event_class":"contract test","message_key":"%s-%s","severity":%q}`,
			t.marker, name, severity))
	}
	var answer struct{ Result map[string]string }
	resp, err := t.send(servicenow.Request{
		Method: http.MethodPost, Path: "/api/global/em/jsonv2", Body: []byte(`{"records":[` + strings.Join(events, ",") + `]}`),
	})
	if t.fail(err); err == nil {
		t.fail(json.Unmarshal(resp.Body, &answer))
	}
	return answer.Result["Default Bulk Endpoint"]
}
