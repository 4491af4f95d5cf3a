package apply_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func TestARefusalIsJudgedByWhoSentItAndByItsUnscrubbedWords(t *testing.T) {
	address, err := servicenow.ParseURL(fake.URL)
	require.NoError(t, err)
	client, err := servicenow.New(servicenow.Config{
		URL: address, Auth: servicenow.Auth{Type: servicenow.AuthNone}, Headers: map[string]string{"X-Team": "Data Operation"},
	})
	require.NoError(t, err)

	const held apply.Class = ""
	for body, want := range map[string]apply.Class{
		`{"error":{"message":"Forbidden","detail":"Blocked by gateway business rule 12: source address"}}`:     held,
		`{"error":{"message":"Abgelehnt","detail":"Business Rule 'Check caller'"},"status":"failure"}`:         apply.ClassBusinessRule,
		`{"error":{"message":"Operation Failed","detail":"Data Policy Exception: Caller"},"status":"failure"}`: apply.ClassDataPolicy,
		`{"error":{"message":"Operation Failed","detail":"No"},"status":"failure"}`:                            apply.ClassRefused,
	} {
		failure := client.Classify(&servicenow.Response{Status: http.StatusForbidden, Body: []byte(body)})
		verdict, got := apply.Refusal(failure), held
		if rejection, ok := errors.AsType[*apply.Rejection](verdict); ok {
			got = rejection.Class
		}
		assert.Equal(t, want, got, body)
		assert.NotRegexp(t, "Data|Operation", fmt.Sprintf("%v %#v", verdict, failure))
	}
}
