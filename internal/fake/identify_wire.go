package fake

import (
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type ciPayload struct {
	Items     []ciInput `json:"items"`
	Relations []struct {
		Parent   *int   `json:"parent"`
		Child    *int   `json:"child"`
		ParentID string `json:"parent_id"`
		ChildID  string `json:"child_id"`
		Type     string `json:"type"`
	} `json:"relations"`
	References []struct {
		Referenced   string `json:"referenced"`
		ReferencedBy string `json:"referencedBy"`
		Field        string `json:"referenceField"`
	} `json:"referenceItems"`
}

type ciInput struct {
	Class    string                    `json:"className"`
	ID       string                    `json:"internal_id"`
	Values   map[string]jsontext.Value `json:"values"`
	Lookup   []ciInput                 `json:"lookup"`
	Related  []ciInput                 `json:"related"`
	Settings map[string]bool           `json:"settings"`
	Source   struct {
		Name    string `json:"source_name"`
		Feed    string `json:"source_feed"`
		Key     string `json:"source_native_key"`
		Recency string `json:"source_recency_timestamp"`
	} `json:"sys_object_source_info"`
}

func (i ciInput) row() Row {
	row := Row{}
	for name, raw := range i.Values {
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		row[name] = text
	}
	return row
}

func (p ciPayload) hasNumber() bool {
	for _, item := range p.Items {
		for _, row := range slices.Concat([]ciInput{item}, item.Lookup, item.Related) {
			for _, value := range row.Values {
				if value.Kind() == '0' {
					return true
				}
			}
		}
	}
	return false
}

// ciResult is that of an item or of a relation.
type ciResult struct {
	Class      string      `json:"className"`
	Operation  string      `json:"operation,omitempty"`
	SysID      string      `json:"sysId,omitempty"`
	Inputs     []int       `json:"inputIndices,omitempty"`
	ErrorCount int         `json:"errorCount"`
	Errors     []ciProblem `json:"errors,omitempty"`
	Warnings   []ciProblem `json:"warnings,omitempty"`
	Masked     []string    `json:"maskedAttributes,omitempty"`
}

type ciProblem struct {
	Code    string `json:"error"`
	Message string `json:"message"`
}

func (r *ciResult) fail(code, message string) {
	r.Errors = append(r.Errors, ciProblem{code, message})
	r.ErrorCount++
}

// written is false for an item that failed, or was only filed.
func (r *ciResult) written() bool { return r.ErrorCount == 0 && len(r.Warnings) == 0 }

func (j *identification) answer() *answer {
	var result struct {
		Items          []ciResult `json:"items"`
		Relations      []ciResult `json:"relations"`
		OtherItems     []ciResult `json:"additionalCommittedItems"`
		OtherRelations []ciResult `json:"additionalCommittedRelations"`
		HasError       *bool      `json:"hasError,omitzero"`
		HasWarning     *bool      `json:"hasWarning,omitzero"`
	}
	for _, c := range j.cis {
		if j.settings.Forgets == nil || !j.settings.Forgets(c.values) {
			result.Items = append(result.Items, j.shown(c.ciResult))
		}
	}
	for _, r := range j.relations {
		if !j.settings.ForgetsRelations {
			result.Relations = append(result.Relations, j.shown(r.ciResult))
		}
	}
	if !j.settings.NoHasError {
		result.HasError = new(j.hasError())
		result.HasWarning = new(slices.ContainsFunc(j.cis, func(c *ci) bool { return len(c.Warnings) > 0 }))
	}
	if j.settings.Reversed {
		slices.Reverse(result.Items)
		slices.Reverse(result.Relations)
	}
	body, _ := json.Marshal(result) // Its text came from valid JSON.
	return jsonAnswer(http.StatusOK, slices.Concat([]byte(`{"result":`), body, []byte("}")))
}

func (j *identification) shown(r ciResult) ciResult {
	if j.settings.NoIndices {
		r.Inputs = nil
	}
	if r.ErrorCount == 0 {
		return r
	}
	r.SysID = "Unknown"
	if j.settings.FilesFailures {
		r.Operation = "INSERT_AS_INCOMPLETE"
	}
	if j.settings.OldFailures {
		r.Operation, r.Inputs = "", nil
		r.fail("ABANDONED", "Too many other errors")
	}
	return r
}

func (j *identification) hasError() bool {
	return slices.ContainsFunc(j.cis, func(c *ci) bool { return c.ErrorCount > 0 }) ||
		slices.ContainsFunc(j.relations, func(r *ciRelation) bool { return r.ErrorCount > 0 })
}
