//go:build integration

package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	suite "github.com/redpanda-data/benthos/v4/public/service/integration"
	"github.com/stretchr/testify/require"

	_ "github.com/snconnect/snconnect/internal/components" // The cache suite runs in this process.
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/tests/harness"
)

// runCacheSuite runs Benthos' own tests of a cache, each with its own $ID.
func runCacheSuite(t *testing.T, cache string) {
	t.Helper()
	suite.CacheTests(
		suite.CacheTestOpenClose(),
		suite.CacheTestMissingKey(),
		suite.CacheTestDoubleAdd(),
		suite.CacheTestDelete(),
		suite.CacheTestGetAndSet(50),
	).Run(t, "cache_resources: [{label: testcache, "+cache+"}]", suite.CacheTestOptTimeout(15*time.Minute))
}

func withCache(t *testing.T, config string, use func(service.Cache)) {
	t.Helper()
	builder := service.NewResourceBuilder()
	require.NoError(t, builder.AddCacheYAML("{label: c, "+config+"}"))
	resources, stop, err := builder.Build()
	require.NoError(t, err)
	defer func() { require.NoError(t, stop(t.Context())) }()
	require.NoError(t, resources.AccessCache(t.Context(), "c", use))
}

// cacheUserFails runs a pipeline that keeps using a cache, and returns its output once it has given up.
func cacheUserFails(t *testing.T, cache string) string {
	t.Helper()
	process := harness.StartPipeline(t, `
input: { generate: { interval: 1s, mapping: 'root = "v"' } }
pipeline: { processors: [{ cache: { resource: c, operator: get, key: '${! counter() }' } }] }
output: { drop: {} }
cache_resources: [{label: c, `+cache+`}]`, nil)
	require.NotZero(t, process.Wait())
	return process.Output()
}

func TestRedisCacheOnOneServer(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	runCacheSuite(t, fmt.Sprintf("redis: {url: %q, prefix: $ID}", server.url()))

	withCache(t, fmt.Sprintf("redis: {url: %q, prefix: 'p:', default_ttl: 1h}", server.url()), func(c service.Cache) {
		require.NoError(t, c.Set(t.Context(), "default", nil, nil))
		require.NoError(t, c.Add(t.Context(), "own", nil, new(100*time.Hour)))
		value, err := c.Get(t.Context(), "default")
		require.NoError(t, err)
		require.Empty(t, value)
	})
	require.InDelta(t, 1, server.client.TTL(t.Context(), "p:default").Val().Hours(), 0.2)
	require.InDelta(t, 100, server.client.TTL(t.Context(), "p:own").Val().Hours(), 0.2)

	output := cacheUserFails(t, fmt.Sprintf("redis: {url: 'redis://:hunter3@%s'}", server.addr()))
	require.Contains(t, output, "check the user and password in url")
	require.NotContains(t, output, "hunter3")
}

func TestCheckpointsInRedisOutliveTheDefaultTTL(t *testing.T) {
	t.Parallel()
	server, instance := startRedis(t), fake.New(fake.Options{}).Serve()
	t.Cleanup(instance.Close)
	pipeline := fmt.Sprintf(`
input:
  servicenow_table:
    url: %s
    auth: {username: %s, password: %s}
    tables: [{name: incident}]
    checkpoint_cache: c
    stop_when_caught_up: true
output: {drop: {}}
cache_resources: [{label: c, redis: {url: %q, default_ttl: 1h}}]`, instance.URL, fake.Username, fake.Password, server.url())
	require.Zero(t, harness.StartPipeline(t, pipeline, nil).Wait())
	keys := server.client.Keys(t.Context(), "*").Val()
	keys = slices.DeleteFunc(keys, func(key string) bool { return strings.HasSuffix(key, status.EntrySuffix) })
	require.Len(t, keys, 1)
	require.EqualValues(t, -1, server.client.TTL(t.Context(), keys[0]).Val(), "Redis' answer for no expiry")

	checked := harness.Run(t, harness.Command{Args: []string{"check", harness.WriteFile(t, "pipeline.yaml", pipeline)}})
	require.Contains(t, checked.Stdout, "redis can be written and read")
	require.NotContains(t, checked.Stdout, "expires")
}

func TestRedisCacheIsAnErrorWhileTheServerIsDown(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	withCache(t, fmt.Sprintf("redis: {url: %q, retries: {max_elapsed_time: 1ms}}", server.url()), func(c service.Cache) {
		server.Kill()
		_, err := c.Get(t.Context(), "k")
		require.ErrorContains(t, err, "redis cache at "+server.addr())
		require.NotErrorIs(t, err, service.ErrKeyNotFound)
		require.NotContains(t, err.Error(), redisPassword)
	})
}

func TestRedisCacheOverMutualTLS(t *testing.T) {
	t.Parallel()
	ca, port := pki.NewCA("Test CA"), harness.FreePort(t)
	write := func(pem []byte) string { return harness.WriteFile(t, "file.pem", string(pem)) }
	server, client, caFile := ca.Server(), ca.Client("snconnect"), write(ca.CertPEM())
	startRedis(t, fmt.Sprint("tls-port ", port), "tls-ca-cert-file "+caFile, "tls-cert-file "+write(server.CertPEM()), "tls-key-file "+write(server.KeyPEM()))
	url := fmt.Sprintf("rediss://:%s@127.0.0.1:%d", redisPassword, port)
	runCacheSuite(t, fmt.Sprintf("redis: {url: %q, prefix: $ID, tls: {enabled: true, root_cas_file: %q, client_certs: [{cert_file: %q, key_file: %q}]}}",
		url, caFile, write(client.CertPEM()), write(client.KeyPEM())))

	withCache(t, fmt.Sprintf("redis: {url: %q, retries: {max_elapsed_time: 1ms}}", url), func(c service.Cache) {
		require.ErrorContains(t, c.Set(t.Context(), "k", nil, nil), "certificate signed by unknown authority")
	})
}

func TestRedisCacheOnACluster(t *testing.T) {
	t.Parallel()
	nodes := startRedisCluster(t)
	runCacheSuite(t, fmt.Sprintf("redis: {url: '%s,%s', kind: cluster, prefix: $ID}", nodes[0].url(), nodes[1].url()))
	require.Contains(t, cacheUserFails(t, fmt.Sprintf("redis: {url: %q}", nodes[0].url())), "set kind to cluster")
}

func TestRedisCacheFollowsAFailover(t *testing.T) {
	t.Parallel()
	master := startRedis(t)
	replica := startRedis(t, fmt.Sprintf("replicaof %s %s", master.host, master.port))
	replica.WaitForLog("MASTER <-> REPLICA sync: Finished with success")
	sentinel := startRedisSentinel(t, master)
	sentinel.WaitForLog("+slave")
	config := fmt.Sprintf("redis: {url: %q, kind: failover, master: main, prefix: $ID, retries: {max_elapsed_time: 2m}}", sentinel.url())

	withCache(t, config, func(c service.Cache) {
		require.NoError(t, c.Set(t.Context(), "k", []byte("before"), nil))
		replica.WaitUntil("the write to replicate", func() bool { return replica.client.DBSize(t.Context()).Val() == 1 })
		master.Kill()
		value, err := c.Get(t.Context(), "k")
		require.NoError(t, err)
		require.Equal(t, "before", string(value))
	})
	runCacheSuite(t, config)
}

func TestRedpandaCacheOnRealKafka(t *testing.T) {
	t.Parallel()
	broker := harness.RealKafka(t)
	onTopic := func(topic string) string {
		return fmt.Sprintf("redpanda: {seed_brokers: [%q], topic: %s}", broker.Seeds(), topic)
	}
	runCacheSuite(t, onTopic("cache-$ID"))

	topic := harness.UniqueName(t)
	// More than one fetch holds, and with a tombstone last.
	noise := make([]byte, 500_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	large := string(noise)
	withCache(t, onTopic(topic), func(c service.Cache) {
		for i := range 20 {
			require.NoError(t, c.Set(t.Context(), "k", fmt.Append(nil, large, i), nil))
		}
		require.NoError(t, c.Delete(t.Context(), "other"))
	})
	withCache(t, onTopic(topic), func(c service.Cache) {
		value, err := c.Get(t.Context(), "k")
		require.NoError(t, err)
		require.Equal(t, "19", strings.TrimPrefix(string(value), large))
	})
	described, err := broker.Admin(t).DescribeTopicConfigs(t.Context(), topic)
	require.NoError(t, err)
	settings := map[string]string{}
	for _, setting := range described[0].Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	require.Equal(t, "compact", settings["cleanup.policy"])

	require.Contains(t, cacheUserFails(t, onTopic(broker.NewTopic(t, 1))), "its retention would expire a checkpoint")
}
