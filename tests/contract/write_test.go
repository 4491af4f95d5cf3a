//go:build contract

package contract

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const derivedIDs reliance = "on_ambiguous_create derived_id"

var writeAssumptions = []assumption{
	{"create", required, "a create answers 201 with the record, its text unchanged", func(t *trial) {
		const text = `007 "é" a^b & 100% \ <i>`
		got := t.create(values{group: text}).get(group)
		t.expect(got == text, "it came back as %q", got)
	}},
	{"chosen-id", derivedIDs, "a create keeps the sys_id that it is given", func(t *trial) {
		id := newID()
		t.expect(t.create(values{"sys_id": id}).id() == id, "the instance chose another")
	}},
	{"repeated-id", derivedIDs, "a second create with one sys_id is refused, and changes nothing", func(t *trial) {
		id, err := t.collide()
		t.expectKind(err, servicenow.KindRefused)
		t.eventually(func() bool { return t.find(id).get(group) == "first" }, "the first record was changed")
	}},
	{"collision-status", eitherWay, "that refusal is a 403", func(t *trial) {
		_, err := t.collide()
		t.expectKind(err, servicenow.KindRefused)
		if refusal, ok := errors.AsType[*servicenow.Error](err); ok {
			t.expect(refusal.Status == http.StatusForbidden, "it is a %d", refusal.Status)
		}
	}},
	{"patch", required, "PATCH answers 200 with the record, and keeps the fields that it does not name", func(t *trial) {
		t.partialUpdate(http.MethodPatch)
	}},
	{"put", "update_method put", "PUT does the same", func(t *trial) { t.partialUpdate(http.MethodPut) }},
	{"update-missing", required, "updating a missing record answers 404", func(t *trial) {
		for _, method := range []string{http.MethodPatch, http.MethodPut} {
			_, err := t.write(method, t.unusedID(), values{"correlation_id": t.marker})
			t.expectKind(err, servicenow.KindNotFound)
		}
	}},
	{"delete", required, "a delete answers 204, and a second one 404", func(t *trial) {
		id := t.create(nil).id()
		resp, err := t.write(http.MethodDelete, id, nil)
		t.fail(err)
		t.expect(err != nil || resp.Status == http.StatusNoContent, "the first answer is not a 204")
		_, err = t.write(http.MethodDelete, id, nil)
		t.expectKind(err, servicenow.KindNotFound)
	}},
	{"clear", "on_null clear", `"" empties a field`, func(t *trial) {
		got := t.patch(t.create(values{group: "full"}).id(), values{group: ""}).get(group)
		t.expect(got == "", "it holds %q", got)
	}},
	{"clear-choice", "on_null clear", `"NULL" empties a choice field`, func(t *trial) {
		got := t.patch(t.create(values{"contact_type": "phone"}).id(), values{"contact_type": "NULL"}).get("contact_type")
		t.expect(got == "", "it holds %q", got)
	}},
	{"write-echo", eitherWay, "sysparm_fields narrows the answer to a write", func(t *trial) {
		row := t.update(http.MethodPatch, t.create(nil).id(), values{group: "echo"}, url.Values{"sysparm_fields": {"sys_id," + group}})
		t.expect(len(row) == 2 && row.get(group) == "echo", "%d fields came back", len(row))
	}},
	{"names-on-write", "input_display_value", "a reference can be written by its label", func(t *trial) {
		parent := t.rows[0]
		got := t.update(http.MethodPatch, t.create(nil).id(), values{"parent": parent.get("number")}, url.Values{"sysparm_input_display_value": {"true"}})
		t.expect(got.get("parent") == parent.id(), "it holds %q", got.get("parent"))
	}},
	{"journal", "sending a note once", "each note becomes a row of sys_journal_field", func(t *trial) {
		row := t.create(nil)
		t.patch(row.id(), values{"work_notes": t.marker})
		t.eventually(func() bool {
			entries := t.list(servicenow.ListRequest{
				Table: "sys_journal_field", Query: "element_id=" + row.id() + "^ORDERBYDESCsys_created_on",
				Fields: []string{"element_id", "element", "sys_created_on", "value"},
			}).rows
			return slices.ContainsFunc(entries, func(r record) bool {
				return r.get("element_id") == row.id() && r.get("element") == "work_notes" && r.get("sys_created_on") >= row.get(stamp) && r.get("value") == t.marker
			})
		}, "no entry appeared: the user may not write work_notes or read the journal")
	}},
	{"unknown-field", eitherWay, "an unknown field is dropped from a write that succeeds", func(t *trial) {
		t.expect(t.create(values{"u_snconnect_no_such_field": "1"})["u_snconnect_no_such_field"] == nil, "it is echoed")
	}},
	{"long-text", eitherWay, "text is cut to its column's length", func(t *trial) {
		t.expect(len(t.create(values{group: strings.Repeat("x", 300)}).get(group)) < 300, "it is kept whole")
	}},
}

// collide creates one id twice, and returns the second outcome.
func (t *trial) collide() (id string, err error) {
	id = t.create(values{group: "first"}).id()
	t.expect(slices.Contains(t.made, id), "the answer is not the record that was made")
	_, err = t.write(http.MethodPost, "", values{"sys_id": id, group: "second"})
	return id, err
}

func (t *trial) partialUpdate(method string) {
	after := t.update(method, t.create(values{group: "kept"}).id(), values{"order": "7"}, nil)
	t.expect(after.get("order") == "7" && after.get(group) == "kept", "the record has order %q and %s %q", after.get("order"), group, after.get(group))
}
