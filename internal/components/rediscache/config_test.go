package rediscache

import (
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/require"
)

func parse(t *testing.T, yaml string) *service.ParsedConfig {
	t.Helper()
	conf, err := spec().ParseYAML(yaml, nil)
	require.NoError(t, err)
	return conf
}

func TestAListOfURLsKeepsACommaInThePassword(t *testing.T) {
	opts, _, err := clientOptions(parse(t, `url: "rediss://:a,b%2Fc@one:1/3, rediss://two"`))
	require.NoError(t, err)
	require.Equal(t, []string{"one:1", "two:6379"}, opts.Addrs)
	require.Equal(t, "a,b/c", opts.Password)
	require.Equal(t, "a,b/c", opts.SentinelPassword)
	require.Equal(t, 3, opts.DB)
	require.Empty(t, opts.TLSConfig.ServerName, "each server is verified under its own name")
}

func TestSentinelsMayHaveTheirOwnCredentials(t *testing.T) {
	opts, _, err := clientOptions(parse(t, `url: "redis://app:one@host:26379?sentinel_username=watch&sentinel_password=two"`))
	require.NoError(t, err)
	require.Equal(t, []string{"app", "one", "watch", "two"}, []string{opts.Username, opts.Password, opts.SentinelUsername, opts.SentinelPassword})
}

func TestBadSettingsAreNamedWithoutThePassword(t *testing.T) {
	for yaml, want := range map[string]string{
		`url: ""`:                                              "url must look like",
		`url: "redis://:hunter2/x@host"`:                       "percent-encoded",
		`url: "redis://:1#hunter2@host"`:                       "percent-encoded",
		`url: "redis://:hunter2@a:1,b:2"`:                      "a scheme on each",
		`url: "redis://:hunter2@a?pool_size=3"`:                "no options",
		`url: "redis://:hunter2@a,redis://b"`:                  "set kind to cluster or failover",
		`{url: "redis://:hunter2@a", kind: failover}`:          "go together",
		`{url: "redis://:hunter2@a", master: m}`:               "go together",
		`{url: "redis://:hunter2@a/2", kind: cluster}`:         "only database 0",
		`{url: "redis://:hunter2@a", default_ttl: 1 day}`:      "default_ttl",
		`{url: "redis://a", retries: {max_elapsed_time: 0s} }`: "above zero",
	} {
		_, err := newCache(parse(t, yaml), service.MockResources())
		require.ErrorContains(t, err, want, yaml)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
