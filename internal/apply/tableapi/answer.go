package tableapi

import (
	"bytes"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// maxFieldList keeps a URL well under the instance's limit. Past it, all fields are asked for.
const maxFieldList = 4000

// clearChoice empties a choice field, which ignores "".
const clearChoice = "NULL"

// writeQuery asks back only what is compared or reported, since the instance's cost is per value returned.
func writeQuery(conf *Config, t *destination, fields []field) url.Values {
	query := t.query()
	query.Set("sysparm_exclude_reference_link", "true")
	names := []string{"sys_id", "number", "sys_mod_count", "sys_updated_on"}
	for _, f := range fields {
		if !f.unechoed && f.name != "number" && (f.defined || servicenow.CheckFieldName(f.name) == nil) {
			names = append(names, f.name)
		}
	}
	if list := strings.Join(names, ","); len(list) <= maxFieldList {
		query.Set("sysparm_fields", list)
	}
	if conf.InputDisplayValue {
		query.Set("sysparm_input_display_value", "true")
		query.Set("sysparm_display_value", "all")
	}
	return query
}

func checkStatus(resp *servicenow.Response, wanted int) error {
	if resp.Status != wanted {
		return servicenow.Malformed(fmt.Sprintf("its status is %d, not %d", resp.Status, wanted))
	}
	return nil
}

// parseRecord reads {"result": record} under the wanted status. The record has no fields when the answer is blank, as it
// is for a user who may write the record but not read it.
func parseRecord(resp *servicenow.Response, wanted int) (body, error) {
	if err := checkStatus(resp, wanted); err != nil || len(bytes.TrimSpace(resp.Body)) == 0 {
		return body{}, err
	}
	if jsontext.Value(resp.Body).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		envelope := membersOf(resp.Body)
		if result := envelope.values["result"]; result.Kind() == '{' && !envelope.has("error") && envelope.text("status") != "failure" {
			return membersOf(result), nil
		}
	}
	return body{}, servicenow.Malformed(`it is not of the form {"result":record}`)
}

func versionOf(record body) apply.Version {
	version := apply.Version{UpdatedOn: record.text("sys_updated_on")}
	if count, err := strconv.Atoi(record.text("sys_mod_count")); err == nil {
		version.ModCount = &count
	}
	return version
}

// notStored returns the fields that the record does not hold as they were sent.
func notStored(fields []field, record body) (missed []field) {
	if record.names == nil {
		return nil
	}
	for _, f := range fields {
		// A field that exists is absent from the answer when the user may not read it, which says nothing of the write.
		if f.unechoed || (f.defined && !record.has(f.name)) {
			continue
		}
		label := servicenow.StoredValue(unwrap(record.values[f.name], true))
		if !record.has(f.name) || (!sameValue(f.value, record.text(f.name)) && !sameValue(f.value, label)) {
			missed = append(missed, f)
		}
	}
	return missed
}

// sameValue allows for the ways in which the instance respells a value that it did store.
func sameValue(sent, stored string) bool {
	if sent == stored {
		return true
	}
	sent, stored = strings.ToLower(squeeze(sent)), strings.ToLower(squeeze(stored))
	switch {
	case sent == stored, stored == sent+" 00:00:00", sent == "1" && stored == "true", sent == "0" && stored == "false":
		return true
	case sent == "" || sent == strings.ToLower(clearChoice):
		return stored == "" || stored == "false" || stored == "0"
	}
	a, errA := strconv.ParseFloat(sent, 64)
	b, errB := strconv.ParseFloat(stored, 64)
	const rounding = 0.00501 // decimals keep two places
	return errA == nil && errB == nil && math.Abs(a-b) < rounding
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }
