package codec

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
)

func TestProtobufIsReadAsRegistriesPrintIt(t *testing.T) {
	const entry = `{ option map_entry = true; string key = 1; int32 value = 2; }`
	record := []byte{0, 10, 5, 10, 1, 'a', 16, 7}
	for _, test := range []struct{ name, text, want string }{
		{"a map spelt out", `message M { repeated .acme.M.PageViewsEntry page_views = 1; message PageViewsEntry ` + entry + ` }`, `{"pageViews":{"a":7}}`},
		{"an entry named otherwise", `message M { repeated Pair pairs = 1; message Pair ` + entry + ` }`, `{"pairs":[{"key":"a","value":7}]}`},
		{"a custom option that is not valid", `import "confluent/meta.proto";
			message M { map<string, int32> m = 1 [json_name = "m.n", (confluent.field_meta) = {doc: ["a", "b"]}]; }`, `{"m.n":{"a":7}}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := compile(t, Source{Type: sr.TypeProtobuf, Text: `syntax = "proto3"; package acme; ` + test.text}, Options{})
			decoded, err := c.Decode(record)
			require.NoError(t, err)
			require.JSONEq(t, test.want, string(decoded))
			encoded, err := c.Encode(nil, decoded)
			require.NoError(t, err)
			require.Equal(t, record, encoded)
		})
	}
}

func TestProtobufThatIsWrongOtherwiseIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`message M { int32 a = 1; int32 b = 1; }`: "same tag",
		`message M { int32 a = }`:                 "syntax error",
	} {
		_, err := Compile(Source{Type: sr.TypeProtobuf, Text: `syntax = "proto3"; ` + text}, Options{})
		require.ErrorContains(t, err, want)
	}
}
