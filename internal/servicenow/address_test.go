package servicenow

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestURLIsTakenAsPeopleWriteIt(t *testing.T) {
	for want, texts := range map[string][]string{
		"https://acme.service-now.com": {
			"acme", " ACME\r\n", "acme/", "acme.service-now.com", "https://acme.service-now.com/", "HTTPS://Acme.Service-Now.com:443",
			"https://acme.service-now.com/now/nav/ui/classic/params/target/incident_list.do%3Fq%3D100%",
			"acme.service-now.com/nav_to.do?uri=https://acme.service-now.com/incident.do", "https://acme.service-now.com#home",
		},
		"https://itsm.example.com:8443": {"itsm.example.com:8443/api/now"},
		"http://127.0.0.1:8080":         {"http://127.0.0.1:8080/"},
		"http://[::1]":                  {"http://[::1]:80"},
	} {
		for _, text := range texts {
			if parsed, err := ParseURL(text); assert.NoError(t, err, text) {
				assert.Equal(t, want, parsed.String(), text)
			}
		}
	}
}

func TestBadURLIsRefusedWithoutBeingRepeated(t *testing.T) {
	for _, text := range []string{"", "https://", "ftp://hunter2", "ac me hunter2", "https://kafka:hunter2@acme", "kafka:hunter2@acme", "https://kafka:hunter2/@acme"} {
		_, err := ParseURL(text)
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestNamesAndIDsCannotAlterAURL(t *testing.T) {
	for _, name := range []string{"", "Incident", "a/b", "../sys_user", "a?b", "a^b", "a\n", "a b"} {
		assert.Error(t, CheckTableName(name), name)
		assert.Error(t, CheckFieldName(name), name)
	}
	assert.NoError(t, CheckFieldName("caller_id.manager.name"))
	for _, id := range []string{"", ".", "..", "a/b", `a\b`, "a?b", "a#b", "a;b", "%2e", "a\r\nb"} {
		_, err := RecordPath("incident", id)
		assert.Error(t, err, id)
	}
	path, err := RecordPath("incident", "glide.maint é")
	require.NoError(t, err)
	assert.Equal(t, "/api/now/table/incident/glide.maint%20%C3%A9", path)
}
