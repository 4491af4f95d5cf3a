//go:build integration

package integration

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

const redisPassword = "hunter2-redis"

// redisServer is a real redis-server on loopback that demands redisPassword and syncs every write.
type redisServer struct {
	*harness.Process
	host, port string
	client     *redis.Client
	command    harness.Command
}

func startRedis(t *testing.T, settings ...string) *redisServer {
	t.Helper()
	return startRedisWith(t, append([]string{"appendonly yes", "appendfsync always", "masterauth " + redisPassword, "repl-diskless-sync-delay 0"}, settings...))
}

func startRedisSentinel(t *testing.T, master *redisServer) *redisServer {
	t.Helper()
	return startRedisWith(t, []string{
		fmt.Sprintf("sentinel monitor main %s %s 1", master.host, master.port),
		"sentinel auth-pass main " + redisPassword,
		"sentinel down-after-milliseconds main 2000",
		"sentinel failover-timeout main 5000",
	}, "--sentinel")
}

func startRedisWith(t *testing.T, settings []string, args ...string) *redisServer {
	t.Helper()
	s := &redisServer{host: "127.0.0.1", port: strconv.Itoa(harness.FreePort(t))}
	settings = append([]string{"bind " + s.host, "port " + s.port, "requirepass " + redisPassword}, settings...)
	config := harness.WriteFile(t, "redis.conf", strings.Join(settings, "\n")+"\n")
	s.command = harness.Command{Program: "redis-server", Args: append([]string{config}, args...), Dir: t.TempDir()}
	s.client = redis.NewClient(&redis.Options{Addr: s.addr(), Password: redisPassword})
	t.Cleanup(func() { _ = s.client.Close() })
	s.start(t)
	return s
}

// start also brings a killed server back, with its data.
func (s *redisServer) start(t *testing.T) {
	t.Helper()
	s.Process = harness.Start(t, s.command)
	s.WaitUntil("Redis to answer", func() bool { return s.client.Ping(t.Context()).Err() == nil })
}

func (s *redisServer) addr() string { return net.JoinHostPort(s.host, s.port) }
func (s *redisServer) url() string  { return "redis://:" + redisPassword + "@" + s.addr() }

func startRedisCluster(t *testing.T) []*redisServer {
	t.Helper()
	const size, slots = 3, 16384
	var nodes []*redisServer
	for i := range size {
		bus := harness.FreePort(t)
		node := startRedis(t, "cluster-enabled yes", fmt.Sprint("cluster-port ", bus))
		require.NoError(t, node.client.ClusterAddSlotsRange(t.Context(), i*slots/size, (i+1)*slots/size-1).Err())
		for _, other := range nodes {
			require.NoError(t, other.client.Do(t.Context(), "cluster", "meet", node.host, node.port, bus).Err())
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		node.WaitUntil("the cluster to form", func() bool {
			return strings.Contains(node.client.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		})
	}
	return nodes
}
