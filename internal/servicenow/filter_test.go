package servicenow

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func mustParseFilter(t *testing.T, text string) Filter {
	t.Helper()
	filter, err := ParseFilter(text)
	require.NoError(t, err, text)
	return filter
}

func TestTermsGoIntoEveryBlock(t *testing.T) {
	filter := mustParseFilter(t, "\ufeff a=1^b=2^ORc.d=3^NQa=4^EQ\r\n")
	assert.Equal(t, "a=1^b=2^ORc.d=3^t>1^NQa=4^t>1^ORDERBYt^ORDERBYid", filter.Query([]string{"t>1"}, "t", "id"))
	assert.Equal(t, []string{"a", "b", "c.d"}, filter.Fields())
	assert.Equal(t, 2, filter.Blocks())
	assert.Equal(t, "ORDERBYid", mustParseFilter(t, "^EQ").Query(nil, "id"))
	assert.Equal(t, []string{"a"}, mustParseFilter(t, "a=1^RLQUERYtask_sla.task,>=1^stage=done^ENDRLQUERY^123TEXTQUERY321=disk").Fields())
}

func TestUnsafeFilterIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"a=1^ORDERBYb": "override the order", "a=1^GROUPBYb": "override the order", "a=1^EQ^b=2": "after ^EQ", "EQ^a=1": "after ^EQ",
		"a=1^EQ^NQb=2": "after ^EQ", "a=1^NQEQ": "^NQ", "a=1^NQ": "empty ^NQ", "a=1^^b": "caret", "ORa=1": "nothing before its OR",
		"Active=true": "lower-case", "a = 1": "no spaces", "a%3D1": "URL-encoded", "a=1\nb=2": "one line",
		"RLQUERYa.b,>=1^c=1": "ENDRLQUERY", "a=" + strings.Repeat("x", MaxFilterLength): "limit is 4000",
	} {
		_, err := ParseFilter(text)
		assert.ErrorContains(t, err, want, "%.40s", text)
	}
}

func TestCanonicalIgnoresOnlyOrder(t *testing.T) {
	canonical := func(text string) string { return mustParseFilter(t, text).Canonical() }
	assert.Equal(t, canonical("a=1^b=2^ORc=3^NQd=4"), canonical("d=4^NQc=3^ORb=2^a=1^EQ"))
	assert.NotEqual(t, canonical("a=1^b=2^ORc=3"), canonical("b=2^a=1^ORc=3"))
}

func TestValueThatWouldNotStayAValueIsRefused(t *testing.T) {
	for _, value := range []string{"a^ORb=1", " JavaScript:gs.getUserID()", "a\nb"} {
		assert.Error(t, CheckValue(value), value)
	}
	assert.NoError(t, CheckValue("a=b, 100% & javascript: é"))
}

// The fake's query engine shares no code with the filter, so it can judge what a filter selects.
func FuzzFilterWithACursorSelectsTheSameRowsPastIt(f *testing.F) {
	for _, seed := range []string{
		"", "a=1", "a=1^b=1^ORc=1^NQd=1^EQ", "^a!=1^", "aIN0,1^NQbISEMPTY^ORcLIKE1", "a=1^EQ^EQ", "EQ^a=1", "a=1^NQEQ", "x=1^ORa>0",
		"a=1^RLQUERYx.y,>=1^b=1^ENDRLQUERY", "123TEXTQUERY321=x^a=0", "a=1^ORDERBYDESCb",
	} {
		f.Add(seed)
	}
	in := fake.New(fake.Options{Bare: true, CountersOnly: true})
	in.Define(fake.Table{Name: "u_bits", Columns: []fake.Column{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}}})
	for n := range 32 {
		bit := func(i int) string { return strconv.Itoa(n >> i & 1) }
		in.Insert("u_bits", fake.Row{"sys_id": strconv.Itoa(100 + n), "a": bit(0), "b": bit(1), "c": bit(2), "d": bit(3)})
	}
	client := connect(f, in, Config{})
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := ParseFilter(text)
		if err != nil || len(text) > 400 { // Longer ones can outgrow a URL.
			return
		}
		selects := func(query string) (ids []string) {
			page, err := client.ListOnce(t.Context(), ListRequest{Table: "u_bits", Query: query, Fields: []string{"sys_id"}, Keys: []string{"sys_id"}, Limit: 100})
			require.NoError(t, err)
			for _, row := range page.Rows {
				ids = append(ids, row.Keys[0])
			}
			return ids
		}
		asTyped := slices.Sorted(slices.Values(selects(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))))
		require.ElementsMatch(t, asTyped, selects(filter.Canonical()))
		past := slices.DeleteFunc(asTyped, func(id string) bool { return id < "116" })
		require.Equal(t, strings.Join(past, ","), strings.Join(selects(filter.Query([]string{"sys_id>=116"}, "sys_id")), ","))
	})
}

func TestWhatCopyQueryGivesIsSentAsItIs(t *testing.T) {
	for text, field := range map[string]string{
		"sys_tags.0a1bEXCLUDING0a1b": "sys_tags.0a1b", "sys_tags.0a1bDOESNOTHAVE0a1b": "sys_tags.0a1b", "GOTOaLIKEdisk": "a",
		"a=1^ORGOTOa>=2": "a", "GOTO123TEXTQUERY321=disk^a=1": "a", "123TEXTINDEXGROUP321=portal^a=1": "a", "aIN_HIERARCHYx": "a",
		"aINSTANCEOFtask": "a", "aRELATIVEGT@hour@ago@1": "a", "aNOTEMPTY": "a", "a->group->size=1": "a", "ref_incident.a=1": "ref_incident.a",
		"a=1^RLQUERYx.y,>=1^b=1^NQc=2^ENDRLQUERY": "a", "a=1^ORRLQUERYx.y,=0^b=1^ENDRLQUERY": "a",
		"aLIKE100%": "a", "aLIKE%disk%": "a", "a=50% off, 20%de": "a", "aLIKEmy%20file": "a", "aLIKE2%5E8": "a", "aIN5%,10%2C": "a",
		"a=https://acme.example/list.do?q=b%3D1%5Ec%3D2": "a", "aLIKEhttps%3A%2F%2Fvpn": "a",
	} {
		filter := mustParseFilter(t, text)
		assert.Equal(t, text+"^t>1", filter.Query([]string{"t>1"}))
		assert.Equal(t, []string{field}, filter.Fields(), text)
	}
}

func TestURLEncodedQueryIsRefusedWithItsDecodedForm(t *testing.T) {
	for text, decoded := range map[string]string{
		"numberISNOTEMPTY%5Eactive%3Dtrue": "numberISNOTEMPTY^active=true", "a=1%5eORb=2": "a=1^ORb=2", "a%253D1%255Eb%253D2": "a=1^b=2",
		"aLIKEx%5EEQ": "aLIKEx^EQ", "aLIKEx%5EORDERBYb": "aLIKEx^ORDERBYb", "aIN1%2C2": "aIN1,2", "aNOT%20IN1": "aNOT IN1", "a<%3D2": "a<=2",
		"aONToday%40x%40y": "aONToday@x@y", "a=javascript%3Ags.getUserID()": "a=javascript:gs.getUserID()", "b=1^a!%3D1": "b=1^a!=1",
		"a>2024-01-02%2003:00:00": "a>2024-01-02 03:00:00", "aISEMPTY%5E": "aISEMPTY^",
		"descriptionLIKEhttps%3A%2F%2Fvpn%5EORactive%3Dtrue":      "descriptionLIKEhttps://vpn^ORactive=true",
		"short_descriptionNOT LIKEhttp%3A%2F%2Fx%5Eactive%3Dtrue": "short_descriptionNOT LIKEhttp://x^active=true",
	} {
		_, err := ParseFilter(text)
		assert.ErrorContains(t, err, `URL-encoded, and the instance would misread it: write "`+decoded+`"`, text)
	}
}
