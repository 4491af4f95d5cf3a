package servicenow

import (
	"bytes"
	"encoding/json"
	"math"
	"regexp"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

const wholePage = `{"result":[{"sys_id":"a\"b","n":{"display_value":"One","value":"1"}},{"n":-2.5,"x":[{}]}]}`

func TestNoPrefixOfAPageIsAPage(t *testing.T) {
	for end := range len(wholePage) {
		rows, failure := parsePage([]byte(wholePage[:end]), nil, math.MaxInt)
		require.Empty(t, rows)
		require.True(t, failure != nil && failure.Transient(), wholePage[:end])
	}
}

var escapedName = regexp.MustCompile(`\\u00[^"]*"\s*:`)

type member struct {
	name  string
	value json.RawMessage
}

// membersOf splits valid JSON with the standard library, keeping repeated names. It returns nil for anything but an object.
func membersOf(value []byte) (members []member) {
	dec := json.NewDecoder(bytes.NewReader(value))
	if open, _ := dec.Token(); open != json.Delim('{') {
		return nil
	}
	for dec.More() {
		name, _ := dec.Token()
		next := member{name: name.(string)}
		_ = dec.Decode(&next.value)
		members = append(members, next)
	}
	return members
}

func referencePage(body []byte) (rows []json.RawMessage, isPage bool) {
	if !json.Valid(body) {
		return nil, false
	}
	results := 0
	for _, m := range membersOf(body) {
		switch {
		case m.name == "error", m.name == "status" && string(m.value) == `"failure"`:
			return nil, false
		case m.name == "result":
			if results++; m.value[0] != '[' || json.Unmarshal(m.value, &rows) != nil {
				return nil, false
			}
		}
	}
	for _, row := range rows {
		if row[0] != '{' {
			return nil, false
		}
	}
	return rows, results == 1
}

func referenceValue(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) == nil || value[0] == '[' {
		return text
	}
	if value[0] != '{' {
		return string(value)
	}
	for _, m := range membersOf(value) {
		if m.name == "value" {
			return referenceValue(m.value)
		}
	}
	return ""
}

func FuzzPageAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		wholePage, `{"result":[]}`, ` {"x":1, "result" : [ { } ] } `, "", "null", "{}", "[]", `{"result":null}`, `{"result":{}}`,
		`{"result":[{},""]}`, `{"result":[],"result":[]}`, `{"result":[]}{}`, "{\"result\":[]}\v", `{"result":[],"status":"failure"}`,
		`{"result":[{}],"error":{"message":"Transaction cancelled"}}`, "{\"result\":[{\"n\":\"\xff\\ud800\"}]}",
		`{"result":[{"sys_id":"\u005f","n":null}]}`,
	} {
		f.Add([]byte(seed))
	}
	keys := []string{"sys_id", "n"}
	f.Fuzz(func(t *testing.T, body []byte) {
		want, isPage := referencePage(body)
		rows, failure := parsePage(bytes.Clone(body), keys, math.MaxInt)
		require.Equal(t, isPage, failure == nil, "%v", failure)
		if !isPage {
			require.True(t, failure.Transient())
			return
		}
		require.Len(t, rows, len(want))
		for i, row := range rows {
			require.Equal(t, string(want[i]), string(row.JSON))
			if escapedName.Match(row.JSON) { // No instance escapes a letter of a column's name, so names are compared as served.
				continue
			}
			fields := map[string]string{}
			for _, m := range membersOf(want[i]) {
				fields[m.name] = referenceValue(m.value)
			}
			for k, key := range keys {
				value, present := fields[key]
				require.Equal(t, present, row.Has(k))
				if utf8.Valid(body) { // The standard library replaces broken characters; we keep them where we can.
					require.Equal(t, value, row.Keys[k])
				}
			}
		}
	})
}
