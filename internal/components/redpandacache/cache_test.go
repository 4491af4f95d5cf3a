package redpandacache

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/redpanda-data/benthos/v4/public/service/integration"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/tests/harness"
)

const testTopic = "cursors"

func startCluster(t *testing.T) (*kfake.Cluster, *kadm.Client) {
	t.Helper()
	t.Parallel()
	// Automatic creation is on so that using it by mistake shows.
	cluster, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.AllowAutoTopicCreation())
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	require.NoError(t, err)
	t.Cleanup(admin.Close)
	return cluster, admin
}

func openCache(t *testing.T, cluster *kfake.Cluster, extra ...string) *cache {
	t.Helper()
	conf, err := spec().ParseYAML(fmt.Sprintf("seed_brokers: [%q]\ntopic: %s\n%s", cluster.ListenAddrs()[0], testTopic, strings.Join(extra, "\n")), nil)
	require.NoError(t, err)
	c, err := newCache(conf, service.MockResources())
	require.NoError(t, err)
	t.Cleanup(c.topic.client.Close)
	return c
}

func set(t *testing.T, c *cache, key, value string) {
	t.Helper()
	require.NoError(t, c.Set(t.Context(), key, []byte(value), nil))
}

func requireValue(t *testing.T, c *cache, key, want string) {
	t.Helper()
	got, err := c.Get(t.Context(), key)
	require.NoError(t, err)
	require.Equal(t, want, string(got))
}

func requireAbsent(t *testing.T, c *cache, key string) {
	t.Helper()
	_, err := c.Get(t.Context(), key)
	require.ErrorIs(t, err, service.ErrKeyNotFound)
}

func TestPassesBenthosCacheSuite(t *testing.T) {
	cluster, _ := startCluster(t)
	integration.CacheTests(
		integration.CacheTestOpenClose(),
		integration.CacheTestMissingKey(),
		integration.CacheTestDoubleAdd(),
		integration.CacheTestDelete(),
		integration.CacheTestGetAndSet(50),
	).Run(t, fmt.Sprintf("cache_resources: [{label: testcache, redpanda: {seed_brokers: [%q], topic: t-$ID}}]", cluster.ListenAddrs()[0]))
}

func TestEveryReadSeesAnotherClientsLastWrite(t *testing.T) {
	cluster, _ := startCluster(t)
	writer, reader := openCache(t, cluster), openCache(t, cluster)
	var tables errgroup.Group
	for table := range 12 {
		tables.Go(func() error {
			key := strconv.Itoa(table)
			for i := range 30 {
				if err := writer.Set(t.Context(), key, []byte{byte(i)}, nil); err != nil {
					return err
				}
				if got, err := reader.Get(t.Context(), key); err != nil || got[0] != byte(i) {
					return fmt.Errorf("wrote %d, read %v, error %w", i, got, err)
				}
			}
			return nil
		})
	}
	require.NoError(t, tables.Wait())
}

func TestAReadIsOneFetchOfWhatIsNew(t *testing.T) {
	cluster, _ := startCluster(t)
	c := openCache(t, cluster)
	for i := range 20 {
		set(t, c, "k", strconv.Itoa(i))
	}
	requireValue(t, c, "k", "19")

	var fetches, offset atomic.Int64
	cluster.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fetches.Add(1)
		offset.Store(req.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset)
		return nil, nil, false
	})
	set(t, c, "k", "new")
	requireValue(t, c, "k", "new")
	require.Equal(t, []int64{1, 20}, []int64{fetches.Load(), offset.Load()})
}

func TestItemsSurviveCompactionALeaderChangeAndMorePartitions(t *testing.T) {
	cluster, admin := startCluster(t)
	c := openCache(t, cluster)
	set(t, c, "k", "old")
	set(t, c, "k", "new")
	require.NoError(t, c.Set(t.Context(), "empty", nil, nil))
	set(t, c, "gone", "v")
	requireValue(t, c, "gone", "v")
	require.NoError(t, c.Delete(t.Context(), "gone"))

	cluster.Compact()
	require.NoError(t, cluster.MoveTopicPartition(testTopic, 0, 1-cluster.LeaderFor(testTopic, 0)))
	_, err := admin.CreatePartitions(t.Context(), 5, testTopic)
	require.NoError(t, err)
	for _, c := range []*cache{c, openCache(t, cluster)} {
		requireValue(t, c, "k", "new")
		requireValue(t, c, "empty", "")
		requireAbsent(t, c, "gone")
	}
}

func TestFollowsATopicThatWasDeletedAndMadeAgain(t *testing.T) {
	cluster, admin := startCluster(t)
	c := openCache(t, cluster)
	set(t, c, "before", "v")
	requireValue(t, c, "before", "v")
	_, err := admin.DeleteTopic(t.Context(), testTopic)
	require.NoError(t, err)
	set(t, openCache(t, cluster), "after", "v")

	requireAbsent(t, c, "before")
	requireValue(t, c, "after", "v")
	set(t, c, "after", "w")
	requireValue(t, c, "after", "w")
}

func TestAcceptsOnlyTopicsThatKeepItemsForEver(t *testing.T) {
	for settings, refused := range map[string]bool{
		"cleanup.policy=delete retention.ms=604800000":               true,
		"cleanup.policy=compact,delete retention.ms=1000":            true,
		"cleanup.policy=delete retention.ms=-1 retention.bytes=1000": true,
		"cleanup.policy=delete retention.ms=-1 retention.bytes=-1":   false,
		"cleanup.policy=compact retention.ms=1000":                   false,
	} {
		t.Run(settings, func(t *testing.T) {
			cluster, admin := startCluster(t)
			configs := map[string]*string{}
			for setting := range strings.FieldsSeq(settings) {
				name, value, _ := strings.Cut(setting, "=")
				configs[name] = &value
			}
			_, err := admin.CreateTopic(t.Context(), 3, 1, configs, testTopic)
			require.NoError(t, err)
			c := openCache(t, cluster)
			if !refused {
				set(t, c, "k", "v")
				return
			}
			require.ErrorContains(t, c.Set(t.Context(), "k", nil, nil), "set cleanup.policy=compact")
			_, err = c.Get(t.Context(), "k")
			require.ErrorIs(t, err, errExpires)
		})
	}
}

func TestAMissingTopicIsAnErrorWhenItMayNotBeCreated(t *testing.T) {
	cluster, _ := startCluster(t)
	c := openCache(t, cluster, "allow_auto_topic_creation: false")
	c.patience = 2 * time.Second
	harness.Eventually(t, "an error that says so", func() bool {
		_, err := c.Get(t.Context(), "k")
		require.Error(t, err)
		return strings.Contains(err.Error(), "it does not exist")
	})
}

func TestAnUnreachableClusterIsNeverAMissingOrAStaleKey(t *testing.T) {
	cluster, _ := startCluster(t)
	c := openCache(t, cluster)
	set(t, c, "k", "v")
	requireValue(t, c, "k", "v")
	cluster.Close()
	c.patience = 300 * time.Millisecond
	for _, key := range []string{"k", "other"} {
		_, err := c.Get(t.Context(), key)
		require.ErrorContains(t, err, "redpanda cache, topic cursors")
		require.NotErrorIs(t, err, service.ErrKeyNotFound)
	}
	require.Error(t, c.Set(t.Context(), "k", nil, nil))
}
