package cmdbapi

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// The API's errors that are not simply the message's fault.
const (
	abandoned        = "ABANDONED"
	lockTimeout      = "LOCK_TIMEOUT"
	repeatedItem     = "DUPLICATE_PAYLOAD_RECORDS"
	invalidInputData = "INVALID_INPUT_DATA"
	insertNotAllowed = "INSERT_NOT_ALLOWED_FOR_SOURCE"
)

// maxUnplaced bounds the errors that each message is told of without knowing that they are its own.
const maxUnplaced = 10

// writtenAs are the operations that leave a record as it was sent.
var writtenAs = []string{"INSERT", "UPDATE", "NO_CHANGE", "UPDATE_WITH_UPGRADE", "UPDATE_WITH_DOWNGRADE", "UPDATE_WITH_SWITCH"}

// results is the answer to a call.
type results struct {
	Items     []result `json:"items"`
	Relations []result `json:"relations"`
	HasError  text     `json:"hasError"`
}

// share is one message's part of the results, as the carrier hands it to the write.
type share struct {
	Items, Relations []result
	// Unplaced are errors that name no input, and may be this message's.
	Unplaced []Problem
	// Alone says that the message had the call to itself, and DryRun that it was one.
	Alone, DryRun bool
}

// result is that of an item or a relation, or of several that the instance has merged.
type result struct {
	Operation  string          `json:"operation,omitempty"`
	SysID      string          `json:"sysId,omitempty"`
	Inputs     []int           `json:"inputIndices"`
	ErrorCount text            `json:"errorCount,omitempty"`
	Errors     []Problem       `json:"errors,omitempty"`
	Warnings   []Problem       `json:"warnings,omitempty"`
	Masked     []string        `json:"maskedAttributes,omitempty"`
	Related    []relatedResult `json:"relatedItems,omitempty"`
	// Merged is ours. It says that the result is also another message's.
	Merged bool `json:"merged by the carrier,omitzero"`
}

// relatedResult is that of a lookup or related row.
type relatedResult struct {
	Errors []Problem `json:"errors,omitempty"`
}

// UnmarshalJSON takes anything but an object as a row without errors, since the entries' form is not documented.
func (r *relatedResult) UnmarshalJSON(value []byte) error {
	type plain relatedResult
	if jsontext.Value(value).Kind() != '{' {
		return nil
	}
	return json.Unmarshal(value, (*plain)(r), jsontext.AllowInvalidUTF8(true))
}

// Problem is an error or a warning, in the instance's words.
type Problem struct {
	Code    string `json:"error"`
	Message string `json:"message"`
	// of names the item or relation of the message that it is about, if that is worth saying.
	of string
}

func (p Problem) String() string { return p.of + strings.Trim(p.Code+": "+p.Message, ": ") }

// isCause is false of a problem that may only follow from another's.
func (p Problem) isCause() bool { return p.Code != abandoned && !isFiling(p.Code) }

func hasCode(problems []Problem, code string) bool {
	return slices.ContainsFunc(problems, func(p Problem) bool { return p.Code == code })
}

func (a api) readResults(resp *servicenow.Response) (results, error) {
	var answer struct {
		Result results `json:"result"`
	}
	if json.Unmarshal(resp.Body, &answer, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil {
		return results{}, servicenow.Malformed("it is not the JSON that the identification API sends")
	}
	if len(answer.Result.Items) == 0 {
		return results{}, a.client.FailureInside(resp, servicenow.Malformed("it has no result for any item"))
	}
	return answer.Result, nil
}

// isFiling reports whether the operation only puts an item aside, which the instance may count as no error.
func isFiling(operation string) bool {
	return strings.HasPrefix(operation, "INSERT") && (strings.HasSuffix(operation, "_PARTIAL") || strings.HasSuffix(operation, "_INCOMPLETE"))
}

// problems returns why the item or relation was not written, if the result says that it was not.
func (r result) problems() []Problem {
	problems := slices.Clone(r.Errors)
	for _, row := range r.Related {
		problems = append(problems, row.Errors...)
	}
	switch {
	case isFiling(r.Operation):
		return slices.Concat(problems, r.Warnings, []Problem{{Code: r.Operation, Message: "the item was put aside, and no CI was written"}})
	case len(problems) == 0 && r.ErrorCount != "" && r.ErrorCount != "0":
		return []Problem{{Message: "the instance counted an error, and did not say which"}}
	}
	return problems
}

func (r result) written() bool {
	return slices.Contains(writtenAs, r.Operation) && len(r.problems()) == 0
}

func (r result) hasID() bool { return r.SysID != "" && !strings.EqualFold(r.SysID, "Unknown") }

// unplaced returns the errors that name no input. Older instances give all theirs so.
func (all results) unplaced() (problems []Problem) {
	failed := false
	for _, r := range slices.Concat(all.Items, all.Relations) {
		for _, problem := range r.problems() {
			failed = true
			if len(r.Inputs) == 0 && len(problems) < maxUnplaced && !slices.Contains(problems, problem) {
				problems = append(problems, problem)
			}
		}
	}
	if all.HasError == "true" && !failed {
		return []Problem{{Message: "the instance reported an error, and did not say for which item"}}
	}
	return problems
}

// placeInOrder gives results their positions as inputs, if none names any and there is a success for each of so many inputs.
func placeInOrder(all []result, inputs int) {
	if len(all) == inputs && !slices.ContainsFunc(all, func(r result) bool { return len(r.Inputs) > 0 || !r.written() }) {
		for i := range all {
			all[i].Inputs = []int{i}
		}
	}
}

// covers reports whether each of so many inputs has a result.
func covers(all []result, inputs int) bool {
	seen := map[int]bool{}
	for _, r := range all {
		for _, at := range r.Inputs {
			if at >= 0 && at < inputs {
				seen[at] = true
			}
		}
	}
	return len(seen) == inputs
}
