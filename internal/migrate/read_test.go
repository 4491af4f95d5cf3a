package migrate

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestAConfigGivesOnePipelineHoweverItWasSaved(t *testing.T) {
	for _, name := range []string{"source-v2.json", "snow-source.properties"} {
		clean := string(sampleBytes(t, name))
		want, err := Translate([]byte(clean), testOptions)
		require.NoError(t, err)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		variants := map[string]string{
			"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
			"UTF-16": wide, "blank lines": "\n\n" + clean + "\n  \n", "no last line break": strings.TrimSpace(clean),
		}
		if strings.HasSuffix(name, ".json") {
			variants["bare map"] = string(sample(t, name, nil).json(t))
			variants["expand=info"] = `{"tables": {"info": ` + clean + `}}`
			variants["list"] = "[" + clean + "]"
			variants["unquoted"] = strings.NewReplacer(`"2"`, "2", `"false"`, "false", `"number, priority"`, `["number", "priority"]`, `""`, "null").Replace(clean)
			variants["letter case"] = strings.NewReplacer("OAUTH2", "OAuth2", `"false"`, `"FALSE"`, `"JSON"`, `"json"`).Replace(clean)
		} else {
			variants["Latin-1"] = strings.ReplaceAll(clean, `\u00e9`, "\xe9")
			variants["UTF-8"] = strings.ReplaceAll(clean, `\u00e9`, "é")
			variants["spaces"] = strings.NewReplacer("name=", "name = ", "topic=", "topic: ", "incident\n", "incident  \n").Replace(clean)
		}
		for how, variant := range variants {
			got, err := Translate([]byte(variant), testOptions)
			require.NoError(t, err, "%s: %s", name, how)
			assert.Equal(t, want, got, "%s: %s", name, how)
		}
	}
}

func TestPropertiesAreReadAsJavaReadsThem(t *testing.T) {
	in, err := readConfig([]byte(`a=${a}` + "\n" + `b=\ud83d\ude00 \\ud83d` + "\nc=1\nc=2"))
	require.NoError(t, err)
	assert.Equal(t, []string{"${a}", `😀 \ud83d`, "2"}, []string{in.peek("a"), in.peek("b"), in.peek("c")})
}

func TestQuotesAroundAPropertyAreNamedAsTheCause(t *testing.T) {
	content := strings.NewReplacer("name=writer", `name="writer"`, "=clear", "='clear'").Replace(string(sampleBytes(t, "snow-sink.properties")))
	done, err := Translate([]byte(content), testOptions)
	require.NoError(t, err)
	assert.Contains(t, done.Summary, "TO DO  name, snow.sink.null.behavior: in a .properties file quotes")

	_, err = Translate([]byte("snow.url=acme\nsnow.tables=\"inc\""), testOptions)
	assert.ErrorContains(t, err, "snow.tables: in a .properties file quotes")
}

func TestBadInputNamesItsCause(t *testing.T) {
	for content, want := range map[string]string{
		" \n":                               "empty",
		"{\n\"a\": 1,\n}":                   "line 3 is not valid JSON",
		"// note\n{\"connector.class\": 1}": "line 1 is not valid JSON",
		`[{"name":"a"},{"name":"b"}]`:       "2 connectors",
		`["a","b"]`:                         "no connector config",
		`{"error_code":404}`:                "error answer",
		`{"connector.class":"FileSink"}`:    "not one of",
		"spec:\n  class: x\n":               "no connector.class",
		"a=1\nb=C:\\users\n":                "line 2",
		"PK\x03\x04\x00":                    "binary",
		strings.Repeat("[", 100_000):        "not valid JSON",
		strings.Repeat("#", 1<<20+1):        "1 MiB",
	} {
		_, err := Translate([]byte(content), testOptions)
		assert.ErrorContains(t, err, want, "%.40q", content)
	}
}
