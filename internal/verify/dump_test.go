package verify

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	idA, idB  = "0123456789abcdef0123456789abcdef", "glide.ui.theme"
	cleanDump = idA + "\t2026-03-04 15:04:05\t7\n" + idB + "\t2026-03-14 00:00:00\t0\n"
)

func entriesOf(dump string) (map[rowID]entry, error) {
	into := newTopic("dump", idTexts{})
	err := readDump(strings.NewReader(dump), into)
	return maps.Collect(into.entries.all()), err
}

func TestDumpsAsPeopleSaveThemReadAlike(t *testing.T) {
	want, err := entriesOf(cleanDump)
	require.NoError(t, err)
	require.Equal(t, "2026-03-04 15:04:05", want[idOf(idA)].version().stampText())
	require.Equal(t, int32(7), want[idOf(idA)].mod)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanDump)
	require.NoError(t, err)
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanDump) }
	for name, dump := range map[string]string{
		"byte order mark":     "\ufeff" + cleanDump,
		"UTF-16":              utf16,
		"CRLF":                replace("\n", "\r\n"),
		"CR":                  replace("\n", "\r"),
		"no last line end":    strings.TrimSpace(cleanDump),
		"blanks and comments": "# taken at noon\n\n" + replace("\n", "\n \t\n"),
		"a Markdown fence":    "```\n" + cleanDump + "```\n",
		"decimal counts":      replace("\t7", "\t7.0", "\t0", "\t0E+00"),
		"header row":          "sys_id\tsys_updated_on\tsys_mod_count\n" + cleanDump,
		"commas":              replace("\t", ", "),
		"semicolons":          "sep=;\n" + replace("\t", ";"),
		"quotes":              `"` + strings.TrimSuffix(replace("\t", `","`, "\n", "\"\n\""), `"`),
		"ISO stamps":          replace("04 15:04:05", "04T17:04:05.250+02:00", "14 00:00:00", "14T00:00:00Z"),
		"epoch stamps":        replace("2026-03-04 15:04:05", "1772636645000", "2026-03-14 00:00:00", "1773446400"),
		"upper-case ids":      strings.ToUpper(cleanDump),
		"an older repeat":     cleanDump + idA + "\t2026-03-04 15:04:05\t6\n",
		"named columns":       "Mod count,Number,Updated on,Sys ID\n7,INC1,2026-03-04 15:04:05," + idA + "\n0,INC2,2026-03-14 00:00:00," + idB,
	} {
		got, err := entriesOf(dump)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestALaterLineMarksARowAsDeleted(t *testing.T) {
	entries, err := entriesOf(cleanDump + idA + "\tdeleted\n" + idB + "\tnull\tnull\n")
	require.NoError(t, err)
	assert.True(t, entries[idOf(idA)].is(deleted))
	assert.True(t, entries[idOf(idB)].is(maybeDeleted))
}

func TestABadDumpIsRefusedWithTheCause(t *testing.T) {
	for cause, dump := range map[string]string{
		"line 3: the stamp":       cleanDump + idA + "\tyesterday\n",
		"ambiguous":               idA + "\t03/04/2026 15:04:05\n",
		"not a time with seconds": idA + "\t2026-03-04 15:04\n",
		"not a whole number":      idA + "\t2026-03-04 15:04:05\tmany\n",
		"4 columns":               idA + "\t2026-03-04 15:04:05\t1\tmore\n",
		"is not an id":            idA + " 2026-03-04 15:04:05\n",
		"this is JSON":            `{"sys_id":"a"}`,
		"binary":                  "\x1f\x8b\x08\x00",
		"longer than the limit":   strings.Repeat("a", 2<<20),
	} {
		_, err := entriesOf(dump)
		assert.ErrorContains(t, err, cause)
	}
}
