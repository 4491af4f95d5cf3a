package tableapi

import (
	"bytes"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// maxFieldList keeps a URL well under the instance's limit. Past it, all fields are asked for.
const maxFieldList = 4000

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
	if slices.ContainsFunc(fields, func(f field) bool { return !f.defined }) {
		names = append(names, catalog.ImportStateField) // Without the dictionary, nothing else shows a staging table.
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
func parseRecord(resp *servicenow.Response, wanted int) (flat.Object, error) {
	if err := checkStatus(resp, wanted); err != nil || len(bytes.TrimSpace(resp.Body)) == 0 {
		return flat.Object{}, err
	}
	if jsontext.Value(resp.Body).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		envelope := flat.Members(resp.Body)
		if result := envelope.Values["result"]; result.Kind() == '{' && !envelope.Has("error") && envelope.Text("status") != "failure" {
			return flat.Members(result), nil
		}
	}
	return flat.Object{}, servicenow.Malformed(`it is not of the form {"result":record}`)
}

func versionOf(record flat.Object) apply.Version {
	version := apply.Version{UpdatedOn: record.Text("sys_updated_on")}
	if count, err := strconv.Atoi(record.Text("sys_mod_count")); err == nil {
		version.ModCount = &count
	}
	return version
}

// notStored returns the fields that the record does not hold as they were sent.
func notStored(fields []field, record flat.Object) (missed []field) {
	if record.Names == nil {
		return nil
	}
	for _, f := range fields {
		// A field that exists is absent from the answer when the user may not read it, which says nothing of the write.
		if f.unechoed || (f.defined && !record.Has(f.name)) {
			continue
		}
		label := servicenow.StoredValue(flat.Unwrap(record.Values[f.name], true))
		if !record.Has(f.name) || (!flat.Same(f.value, record.Text(f.name)) && !flat.Same(f.value, label)) {
			missed = append(missed, f)
		}
	}
	return missed
}
