package preview

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBodiesAreLinesOrJSONValues(t *testing.T) {
	for given, want := range map[string][]string{
		"{\"a\":1}\n{\"a\":2}":                 {`{"a":1}`, `{"a":2}`},
		"\ufeff{\"a\":1}\r\n\r\nplain\r\n":     {`{"a":1}`, "plain"},
		"{\n  \"a\": 1\n}\n[\n1]\n":            {"{\n  \"a\": 1\n}", "[\n1]"},
		"{\"cut\": \n{\"a\":1} x\n{\"a\":2}\n": {`{"cut":`, `{"a":1} x`, `{"a":2}`},
	} {
		bodies, err := ReadBodies(strings.NewReader(given))
		assert.NoError(t, err)
		var got []string
		for _, body := range bodies {
			got = append(got, string(body))
		}
		assert.Equal(t, want, got)
	}
	for given, why := range map[string]string{" \n": "no message", "a\x00": "binary", strings.Repeat("{}\n", MaxRead+1): "more than 1000"} {
		_, err := ReadBodies(strings.NewReader(given))
		assert.ErrorContains(t, err, why)
	}
}
