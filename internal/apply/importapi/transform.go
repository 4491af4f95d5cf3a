package importapi

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Status is what a transform map did with a row.
type Status string

// The statuses. The instance may give others.
const (
	Inserted Status = "inserted"
	Updated  Status = "updated"
	// Ignored is a row that changed nothing, or that a script left out on purpose.
	Ignored Status = "ignored"
	// Skipped is a row that lacks a coalesce value, or is too large.
	Skipped Status = "skipped"
	Error   Status = "error"
	pending Status = "pending"
)

// Transform is one map's verdict. Users depend on its names, which are the API's.
type Transform struct {
	Map           string `json:"transform_map"`
	Status        Status `json:"status"`
	Table         string `json:"table,omitempty"`
	SysID         string `json:"sys_id,omitempty"`
	DisplayName   string `json:"display_name,omitempty"`
	DisplayValue  string `json:"display_value,omitempty"`
	StatusMessage string `json:"status_message,omitempty"`
	ErrorMessage  string `json:"error_message,omitempty"`
}

// Transforms are the verdicts on one row, in the order of its maps.
type Transforms []Transform

// ReportField implements apply.Details.
func (Transforms) ReportField() string { return "transforms" }

func parseTransforms(client *servicenow.Client, resp *servicenow.Response) (Transforms, error) {
	var answer struct {
		Staging string      `json:"staging_table"`
		Set     string      `json:"import_set"`
		Result  *Transforms `json:"result"`
		Status  string      `json:"status"`
	}
	// A script may add keys to an entry, even ones that it has already.
	err := json.Unmarshal(resp.Body, &answer, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil || answer.Result == nil || answer.Status == "failure" || (len(*answer.Result) == 0 && answer.Staging+answer.Set == "") ||
		slices.ContainsFunc(*answer.Result, func(t Transform) bool { return t.Status == "" }) {
		return nil, client.FailureInside(resp, servicenow.Malformed("it does not hold the result of an import"))
	}
	for i := range *answer.Result {
		(*answer.Result)[i].tidy(client)
	}
	return *answer.Result, nil
}

var (
	ignoredByScript = regexp.MustCompile(`(?i)(row transform )?ignored by [\w ]*script`)
	noTarget        = regexp.MustCompile(`(?i)target record not found`)
)

// tidy makes the instance's words fit to show, and mends the status of a row that a script ignored, which can read as an error.
func (t *Transform) tidy(client *servicenow.Client) {
	t.Status = Status(strings.ToLower(string(t.Status)))
	onPurpose := ignoredByScript.FindString(t.StatusMessage + "; " + t.ErrorMessage)
	otherError := strings.Trim(noTarget.ReplaceAllString(strings.Replace(t.ErrorMessage, onPurpose, "", 1), ""), ";. ")
	if t.Status == Error && onPurpose != "" && otherError == "" {
		t.Status, t.StatusMessage, t.ErrorMessage = Ignored, cmp.Or(t.StatusMessage, onPurpose), ""
	}
	t.StatusMessage, t.ErrorMessage = client.Quote(t.StatusMessage), client.Quote(t.ErrorMessage)
}

// first returns the first verdict with the first of the statuses that any has, or nil.
func (all Transforms) first(statuses ...Status) *Transform {
	for _, status := range statuses {
		if at := slices.IndexFunc(all, func(t Transform) bool { return t.Status == status }); at >= 0 {
			return &all[at]
		}
	}
	return nil
}

// deciding returns the verdict that stands for the row, or nil if no map ran. A map that skips a row which another one writes
// has found nothing of its own in it, and that is no failure.
func (all Transforms) deciding() *Transform {
	known := []Status{Error, Inserted, Updated, Skipped, Ignored}
	if at := slices.IndexFunc(all, func(t Transform) bool { return !slices.Contains(known, t.Status) }); at >= 0 {
		return &all[at]
	}
	if at := slices.IndexFunc(all, Transform.changedNothing); at >= 0 {
		return cmp.Or(all.first(Error, Inserted, Updated), &all[at])
	}
	return all.first(known...)
}

// changedNothing tells a map that found its record up to date from one whose script left the row out.
func (t Transform) changedNothing() bool {
	return t.Status == Ignored && (t.SysID != "" || strings.Contains(strings.ToLower(t.words()), "no field values changed"))
}

// rejection is nil if the row was imported, or ignored on purpose.
func (all Transforms) rejection() error {
	t := all.deciding()
	if t == nil {
		return apply.Reject(apply.ClassTransform, "no transform map ran on the row; check that the table has an active one, "+
			"and that the row is under 8126 bytes")
	}
	by, words := "the transform", cmp.Or(t.words(), "it gave no reason")
	if t.Map != "" {
		by += fmt.Sprintf(" map %.80q", t.Map)
	}
	if all.first(Inserted, Updated) != nil {
		words += "; another map has written its record, and would run again on a replay"
	}
	switch t.Status {
	case Inserted, Updated, Ignored:
		return nil
	case Skipped:
		return apply.Reject(apply.ClassTransform, "%s skipped the row: %s; a row needs a value for each coalesce field, "+
			"and must be under 8126 bytes", by, words)
	case Error:
		return apply.Reject(apply.ClassTransform, "%s failed: %s", by, words)
	}
	return apply.Reject(apply.ClassUnknown, "%s left the row as %.40q, so it may or may not have been imported; "+
		"look at it in the staging table before replaying the message", by, t.Status)
}

func (t Transform) words() string {
	if t.ErrorMessage == "" || t.StatusMessage == "" || t.ErrorMessage == t.StatusMessage {
		return cmp.Or(t.ErrorMessage, t.StatusMessage)
	}
	return t.ErrorMessage + ": " + t.StatusMessage
}
