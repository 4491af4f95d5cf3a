package servicenow

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestAGatewaysPrefixIsToldFromAPageOfTheInstance(t *testing.T) {
	for text, want := range map[string]string{
		"https://gw.example.com/itsm/prod/": "/itsm/prod", "gw.example.com/itsm/api/now/table/incident?a=/b": "/itsm",
		"https://gw.example.com/api/itsm": "/api/itsm", "https://gw.example.com/itsm/oauth_token.do": "/itsm",
		"https://gw.example.com": "", "https://help.example.com/now/nav/ui/classic": "", "https://help.example.com/sp?id=1": "",
		"https://help.example.com/nav_to.do?uri=/a": "", "https://help.example.com/api": "", "acme.service-now.com/portal": "",
	} {
		assert.Equal(t, want, BasePathIn(text), text)
	}
}

func TestABasePathCannotAlterTheRestOfAURL(t *testing.T) {
	for _, text := range []string{"a?b", "a#b", "../a", "a/./b", "a//b", "a b", "a%2fb", "a;b", "https://gw/itsm"} {
		_, err := ParseBasePath(text)
		assert.ErrorContains(t, err, "base_path", text)
	}
	path, err := ParseBasePath(" itsm/v1.0/\r\n")
	require.NoError(t, err)
	assert.Equal(t, "/itsm/v1.0", path)
}

func TestABadHeaderIsRefusedWithoutItsValue(t *testing.T) {
	for _, headers := range []map[string]string{
		{"X-Key": "hunter2\r\nX-Other: 1"}, {"X-Key: hunter2": ""}, {"authorization": "hunter2"}, {"Host": "hunter2"},
		{"X-Key": "hunter2", "x-key": "hunter2"},
	} {
		_, err := checkHeaders(headers, AuthBasic)
		require.ErrorContains(t, err, "headers", headers)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	header, err := checkHeaders(map[string]string{"authorization": "Bearer a\n", "X-Unset": ""}, AuthNone)
	require.NoError(t, err)
	assert.Equal(t, http.Header{"Authorization": {"Bearer a"}}, header)
}

func TestAnEchoedHeaderIsHidden(t *testing.T) {
	refusal := answering(http.StatusForbidden, `{"error":{"message":"bad key hunter2"}}`)
	err := read(t.Context(), connect(t, nil, Config{Transport: refusal, Headers: map[string]string{"X-Key": "Key hunter2"}}))
	assert.ErrorContains(t, err, "bad key [secret]")
}

func TestAGatewaysOwn404IsNoMissingRecord(t *testing.T) {
	err := read(t.Context(), connect(t, nil, Config{Transport: answering(http.StatusNotFound, `{"error":{"code":404,"message":"no route"}}`)}))
	assert.Equal(t, KindNotRun, KindOf(err))
	assert.ErrorContains(t, err, "base_path")
}

func TestAnErrorOnlyAfterTheQuotaIsACancellationWhateverItSays(t *testing.T) {
	for delay, want := range map[time.Duration]Kind{time.Second: KindServer, time.Minute: KindTooBig} {
		onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
			in.Set(func(s *fake.Settings) { s.OtherWords = true })
			in.SetFaults(fake.Next(1, fake.Fault{Kind: fake.Cancelled500, Delay: delay}))
			assert.Equal(t, want, KindOf(read(t.Context(), connect(t, in, Config{}))))
		})
	}
}
