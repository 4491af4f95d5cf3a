package hosting_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	_ "github.com/redpanda-data/benthos/v4/public/components/pure"
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/require"

	_ "github.com/snconnect/snconnect/input"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/fatal"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
)

func TestEachBuiltStreamHearsOnlyOfItsOwnFailure(t *testing.T) {
	server := fake.New(fake.Options{}).Serve()
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	failures := map[string]chan error{"u_first": make(chan error, 2), "u_second": make(chan error, 2)}
	streams := map[string]*service.Stream{}
	for table, failed := range failures {
		builder := service.NewStreamBuilder()
		require.NoError(t, builder.SetYAML(fmt.Sprintf(`
input: {servicenow_table: {url: %q, auth: {username: %s, password: %s}, checkpoint_cache: c, tables: [{name: %s}]}}
output: {drop: {}}
cache_resources: [{label: c, memory: {}}]
logger: {level: none}`, server.URL, fake.Username, fake.Password, table)))
		stream, err := builder.Build()
		require.NoError(t, err)
		hosting.Host(func(*service.Resources) hosting.Stream {
			return hosting.OnFailure(func(err error) { failed <- err })
		}).Publish(stream.Resources())
		streams[table] = stream
	}
	for table, stream := range streams {
		require.NoError(t, stream.Run(ctx))
		require.Len(t, failures[table], 1)
		require.ErrorContains(t, <-failures[table], table)
	}
	require.NoError(t, fatal.Err())
}
