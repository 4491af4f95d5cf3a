package codec

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
)

func compile(t *testing.T, source Source, opts Options) Codec {
	t.Helper()
	compiled, err := Compile(source, opts)
	require.NoError(t, err)
	return compiled
}

func TestAvroUnionsAreWrappedOrBareAsAsked(t *testing.T) {
	source := Source{Text: `{"type":"record","name":"Node","namespace":"acme","fields":[
		{"name":"id","type":["null","int","string"]},
		{"name":"state","type":["null",{"type":"enum","name":"State","symbols":["NEW"]}]},
		{"name":"next","type":["null","Node"],"default":null}]}`}
	const wrapped = `{"id":{"int":1},"state":{"acme.State":"NEW"},"next":{"acme.Node":{"id":{"string":"b"},"state":null,"next":null}}}`
	const bare = `{"id":1,"state":"NEW","next":{"id":"b","state":null,"next":null}}`
	standard, plain := compile(t, source, Options{}), compile(t, source, Options{Avro: AvroOptions{PlainJSON: true}})

	require.JSONEq(t, bare, roundTrip(t, standard, plain, wrapped))
	require.JSONEq(t, wrapped, roundTrip(t, plain, standard, bare))
	require.JSONEq(t, wrapped, roundTrip(t, standard, standard, bare))
	_, err := plain.Encode(nil, []byte(wrapped))
	require.Error(t, err)
	_, _, err = Describe(plain)
	require.ErrorContains(t, err, "contains itself")
}

func TestAvroLogicalTypesAreReadableOrUnderlyingAsAsked(t *testing.T) {
	source := Source{Text: `{"type":"record","name":"R","fields":[
		{"name":"at","type":["null",{"type":"long","logicalType":"timestamp-micros"}]},
		{"name":"day","type":{"type":"int","logicalType":"date"}},
		{"name":"clock","type":{"type":"int","logicalType":"time-millis"}},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
		{"name":"raw","type":"bytes"},{"name":"ratio","type":"double"},{"name":"count","type":"long"}]}`}
	const readable = `{"at":"1970-01-01T00:00:01.5Z","day":"1970-01-03T00:00:00Z","clock":"00:00:02","price":0.65,"raw":"\u00ff","ratio":"NaN","count":1e3}`
	const underlying = `{"at":{"long":1500000},"day":2,"clock":2000,"price":"A","raw":"\u00ff","ratio":"NaN","count":1000}`
	rich, standard := compile(t, source, plainJSON), compile(t, source, Options{})
	require.JSONEq(t, underlying, roundTrip(t, rich, standard, readable))
	require.JSONEq(t, readable, roundTrip(t, standard, rich, underlying))
}

func TestAvroRefusesIntegersThatWouldChange(t *testing.T) {
	for text, body := range map[string]string{`"int"`: "2147483648", `"long"`: "9223372036854775808", `["long"]`: "1e999999999"} {
		_, err := compile(t, Source{Text: text}, Options{}).Encode(nil, []byte(body))
		require.ErrorContains(t, err, "too large")
	}
}

func TestDamagedRecordsAreErrors(t *testing.T) {
	for _, format := range allFormats {
		_, c := generate(t, format, incident(), nil)
		record, err := c.Encode(nil, []byte(`{"caller_id.name":"Agent 7"}`))
		require.NoError(t, err)
		for _, damaged := range [][]byte{nil, record[:len(record)-1], append(record, 0xff), {0x02, 0x7e}} {
			_, err := c.Decode(damaged)
			require.Error(t, err, "%v %q", format, damaged)
		}
	}
}

func TestProtobufRecordsNameTheirMessage(t *testing.T) {
	c := compile(t, Source{Type: sr.TypeProtobuf, Text: `syntax = "proto3";
		import "confluent/meta.proto"; import "confluent/type/decimal.proto"; import "google/type/date.proto"; import "google/type/timeofday.proto";
		message First { google.type.Date day = 1 [(confluent.field_meta) = {doc: "a day"}]; }
		message Second { int32 row_count = 1; message Inner { string b = 1; } }`}, Options{})
	record, err := c.Encode(nil, []byte(`{"row_count":3}`))
	require.NoError(t, err)
	require.Equal(t, []byte{2, 2, 8, 3}, record)
	decoded, err := c.Decode([]byte{4, 2, 0, 10, 1, 'x'})
	require.NoError(t, err)
	require.JSONEq(t, `{"b":"x"}`, string(decoded))
}

func TestASchemaCannotImportALocalFile(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.json"), []byte(`{}`), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.proto"), []byte(`syntax = "proto3";`), 0o600))
	for _, source := range []Source{
		{Type: sr.TypeJSON, Text: fmt.Sprintf(`{"$ref":"file://%s/a.json"}`, dir)},
		{Type: sr.TypeProtobuf, Text: fmt.Sprintf(`syntax = "proto3"; import "%s/a.proto"; message M {}`, dir)},
	} {
		_, err := Compile(source, Options{})
		require.ErrorContains(t, err, "not among the schema's references")
	}
}
