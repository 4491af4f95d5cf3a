package hermes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInstanceIsReadAsPeopleWriteIt(t *testing.T) {
	for text, wantHost := range map[string]string{
		" Acme ":                "acme.service-now.com",
		"acme.service-now.com/": "acme.service-now.com",
		"https://acme.service-now.com/nav_to.do?x=1": "acme.service-now.com",
		"acme.example.com:4100":                      "acme.example.com",
	} {
		instance, host, err := ParseInstance(text)
		require.NoError(t, err, text)
		assert.Equal(t, []string{"acme", wantHost}, []string{string(instance), host})
	}
	for _, text := range []string{"", "127.0.0.1", "two words", "https://user:hunter2@"} {
		_, _, err := ParseInstance(text)
		require.ErrorContains(t, err, "instance must be", text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
