package codec

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/schema"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
)

var (
	allFormats = []sr.SchemaType{sr.TypeAvro, sr.TypeJSON, sr.TypeProtobuf}
	plainJSON  = Options{Avro: AvroOptions{PlainJSON: true, LogicalTypes: true}}
)

func column(name string, kind schema.CommonType, children ...schema.Common) schema.Common {
	return schema.Common{Name: name, Type: kind, Optional: true, Children: children}
}

func table(columns ...schema.Common) schema.Common {
	return schema.Common{Name: "incident", Type: schema.Object, Children: columns}
}

func reference(name string) schema.Common {
	return column(name, schema.Object, column("value", schema.String), column("display_value", schema.String))
}

func incident() schema.Common {
	return table(
		column("sys_id", schema.String), column("active", schema.Boolean), column("priority", schema.Int32),
		column("bytes_sent", schema.Int64), column("cost", schema.Float64), column("opened_at", schema.Timestamp),
		column("watch_list", schema.Array, schema.Common{Type: schema.String}),
		reference("caller_id"), reference("assigned_to"), column("caller_id.name", schema.String),
	)
}

func generate(t testing.TB, format sr.SchemaType, common schema.Common, latest *Source) (*Source, Codec) {
	t.Helper()
	text, err := Generate(format, common, latest, plainJSON)
	require.NoError(t, err)
	source := Source{Type: format, Text: text}
	compiled, err := Compile(source, plainJSON)
	require.NoError(t, err, text)
	return &source, compiled
}

func roundTrip(t *testing.T, writer, reader Codec, body string) string {
	t.Helper()
	record, err := writer.Encode(nil, []byte(body))
	require.NoError(t, err)
	decoded, err := reader.Decode(record)
	require.NoError(t, err)
	return string(decoded)
}

// Registered schemas outlive releases, and consumers generate code from them.
func TestGeneratedSchemasNeverChange(t *testing.T) {
	for format, file := range map[sr.SchemaType]string{sr.TypeAvro: "incident.avsc", sr.TypeJSON: "incident.json", sr.TypeProtobuf: "incident.proto"} {
		source, _ := generate(t, format, incident(), nil)
		want, err := os.ReadFile("testdata/" + file)
		require.NoError(t, err)
		require.Equal(t, strings.TrimSpace(string(want)), strings.TrimSpace(source.Text))

		again, _ := generate(t, format, incident(), source)
		require.Equal(t, source.Text, again.Text, "a restart must not make a new version")
	}
}

func TestEveryColumnTypeSurvivesEveryFormat(t *testing.T) {
	const row = `{"sys_id":"é<\"","active":false,"priority":0,"bytes_sent":9007199254740993,"cost":1.5,"opened_at":"1969-05-01T09:30:00Z",` +
		`"watch_list":["a",""],"caller_id":{"value":"","display_value":null},"assigned_to":null,"caller_id.name":"Agent 7"}`
	for format, want := range map[sr.SchemaType]string{
		sr.TypeJSON: row,
		sr.TypeAvro: strings.Replace(row, "caller_id.name", "caller_id__name", 1),
		sr.TypeProtobuf: strings.NewReplacer(`9007199254740993`, `"9007199254740993"`, `,"display_value":null`, "", `"assigned_to":null,`, "").
			Replace(row),
	} {
		_, c := generate(t, format, incident(), nil)
		got := roundTrip(t, c, c, row)
		require.JSONEq(t, want, got, format)
		require.Contains(t, got, "9007199254740993", format)
		require.Contains(t, roundTrip(t, c, c, `{"sys_id":"deleted"}`), `"sys_id":"deleted"`, format)
		require.Contains(t, roundTrip(t, c, c, `{"sys_id":"cut \ud83d","watch_list":null}`), "cut ", format)
	}
}

func TestARowThatDoesNotFitIsRefusedByTheNameOfItsField(t *testing.T) {
	for _, format := range allFormats {
		_, c := generate(t, format, incident(), nil)
		for body, want := range map[string]string{
			`{"u_new":"x"}`:                 "u_new",
			`{"caller_id":{"link":"x"}}`:    "link",
			`{"priority":"high"}`:           "priority",
			`{"priority":1.5}`:              "priority",
			`{"sys_id":7}`:                  "sys_id",
			`{"sys_id":"a"} {"sys_id":"b"}`: "not JSON",
			`{"sys_id":`:                    "not JSON",
			strings.Repeat("[", 100_000):    "not JSON",
		} {
			_, err := c.Encode(nil, []byte(body))
			require.ErrorContains(t, err, want, "%v %.40s", format, body)
		}
		_, err := c.Encode(nil, []byte(`{"opened_at":"2024-05-01 09:30:00"}`))
		require.Error(t, err, format)
	}
}

func TestAvroColumnsMayComeAndGo(t *testing.T) {
	before, _ := generate(t, sr.TypeAvro, table(column("a", schema.String), reference("gone")), nil)
	after, _ := generate(t, sr.TypeAvro, table(reference("added"), column("a", schema.String)), before)
	require.NoError(t, avro.CheckCompatibility(avro.MustParse(before.Text), avro.MustParse(after.Text)))
	require.NoError(t, avro.CheckCompatibility(avro.MustParse(after.Text), avro.MustParse(before.Text)))
}

func TestANewVersionReadsOldRecordsWhereverColumnsCameAndWent(t *testing.T) {
	const row = `{"a":"1","gone":"2","z":{"value":"3","display_value":"4"}}`
	for _, format := range []sr.SchemaType{sr.TypeJSON, sr.TypeProtobuf} {
		first, writer := generate(t, format, table(column("a", schema.String), column("gone", schema.String), reference("z")), nil)
		_, reader := generate(t, format, table(
			column("added", schema.Int32), column("z", schema.Object, column("link", schema.String), column("value", schema.String)), column("a", schema.String),
		), first)
		require.JSONEq(t, row, roundTrip(t, writer, reader, row), format)
	}
}

func TestAProtobufColumnOfANewTypeTakesANumberNeverUsedBefore(t *testing.T) {
	source := &Source{Type: sr.TypeProtobuf, Text: `syntax = "proto3"; package acme; message Row { string sys_id = 4; string n = 2; reserved 5 to 18999; }`}
	source, _ = generate(t, sr.TypeProtobuf, table(column("n", schema.Int32), column("sys_id", schema.String)), source)
	source, _ = generate(t, sr.TypeProtobuf, table(column("later", schema.String)), source)
	for _, want := range []string{"package acme;", "message Row {", "reserved 2;", "reserved 5 to 18999;", "string sys_id = 4 ", "int32 n = 20000 ", "later = 20001 "} {
		require.Contains(t, source.Text, want)
	}
}

func TestColumnsWithSimilarOrReservedNamesStayApart(t *testing.T) {
	common, row := table(reference("x"), column("when", schema.Timestamp)), map[string]string{}
	for _, name := range []string{"u_line1", "u_line_1", "manager.name", "manager_name", "x_record", "google", "message", "optional", "2nd", "größe"} {
		common.Children = append(common.Children, column(name, schema.String))
		row[name] = "value of " + name
	}
	body, err := json.Marshal(row)
	require.NoError(t, err)
	for _, format := range allFormats {
		source, c := generate(t, format, common, nil)
		got := roundTrip(t, c, c, string(body))
		for _, value := range row {
			require.Contains(t, got, `"`+value+`"`, format)
		}
		again, _ := generate(t, format, common, source)
		require.Equal(t, source.Text, again.Text)
	}
}

func TestRefusesStructuresThatAFormatCannotHold(t *testing.T) {
	deep := table()
	for range maxSchemaDepth + 1 {
		deep = table(deep)
	}
	withEnum := &Source{Type: sr.TypeProtobuf, Text: `syntax = "proto3"; message M { enum E { A = 0; } E e = 1; }`}
	for want, test := range map[string]struct {
		common schema.Common
		latest *Source
	}{
		"would both be named a__b": {common: table(column("a.b", schema.String), column("a__b", schema.String))},
		"only an OBJECT":           {common: column("a", schema.String)},
		"exactly one child":        {common: table(column("a", schema.Array))},
		"levels deep":              {common: deep},
		"Protobuf has none":        {common: table(column("a", schema.Union, column("", schema.String)))},
		"use another subject":      {common: incident(), latest: withEnum},
	} {
		_, err := Generate(sr.TypeProtobuf, test.common, test.latest, Options{})
		require.ErrorContains(t, err, want)
	}
}

func TestAnAvroSchemaDescribesItselfAsItWasGenerated(t *testing.T) {
	common := table(
		reference("caller_id"), column("when", schema.Timestamp), schema.Common{Name: "raw", Type: schema.ByteArray},
		column("tags", schema.Map, schema.Common{Type: schema.Float32}),
		column("either", schema.Union, schema.Common{Type: schema.Int64}, schema.Common{Type: schema.String}),
	)
	_, c := generate(t, sr.TypeAvro, common, nil)
	described, ok, err := Describe(c)
	require.NoError(t, err)
	require.True(t, ok)
	require.Equal(t, common, described)
}

func BenchmarkEncodeARowOf90Columns(b *testing.B) {
	common, row := table(), map[string]any{}
	for i := range 90 {
		name := fmt.Sprintf("u_column_%d", i)
		common.Children = append(common.Children, column(name, schema.String))
		if row[name] = nil; i%3 > 0 {
			row[name] = "twenty bytes of text"
		}
	}
	body, err := json.Marshal(row)
	require.NoError(b, err)
	for _, format := range allFormats {
		_, c := generate(b, format, common, nil)
		b.Run(format.String(), func(b *testing.B) {
			for b.Loop() {
				if _, err := c.Encode(nil, body); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
