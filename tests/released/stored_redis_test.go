//go:build integration

package released

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestARedisEntryIsABareStringUnderThePrefix(t *testing.T) {
	t.Parallel()
	port := strconv.Itoa(harness.FreePort(t))
	server := harness.Start(t, harness.Command{Program: "redis-server", Args: []string{"--bind", "127.0.0.1", "--port", port}})
	server.WaitForLog("Ready to accept connections")
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + port})
	t.Cleanup(func() { _ = client.Close() })
	require.NoError(t, client.Set(t.Context(), "p:old", entryValue, 0).Err())

	copyEntry(t, fmt.Sprintf("redis: {url: 'redis://127.0.0.1:%s', prefix: 'p:'}", port))

	require.Equal(t, entryValue, client.Get(t.Context(), "p:new").Val())
}
