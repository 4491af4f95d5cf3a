package components

import (
	"context"
	"fmt"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/plugin/cachetraits"
)

// The reader recognises a cache by its Go type, and the commands by its name in the pipeline. The two must agree.
func TestEveryCacheIsRecognisedBehindBenthosWrappers(t *testing.T) {
	settings := map[string]string{
		"bolt":       fmt.Sprintf("{path: %q}", t.TempDir()+"/c.db"),
		"file":       fmt.Sprintf("{directory: %q}", t.TempDir()),
		"multilevel": "[first, second]",
		"redis":      "{url: 'redis://127.0.0.1:1'}",
		"redpanda":   "{seed_brokers: ['127.0.0.1:1'], topic: t}",
	}
	service.GlobalEnvironment().WalkCaches(func(kind string, _ *service.ConfigView) {
		conf, listed := settings[kind]
		if !listed {
			conf = "{}"
		}
		builder := service.NewResourceBuilder()
		require.NoError(t, builder.AddCacheYAML("{label: first, memory: {}}"))
		require.NoError(t, builder.AddCacheYAML("{label: second, memory: {}}"))
		require.NoError(t, builder.AddCacheYAML(fmt.Sprintf("{label: c, %s: %s}", kind, conf)))
		resources, stop, err := builder.Build()
		require.NoError(t, err)
		defer func() { require.NoError(t, stop(context.Background())) }()

		var traits cachetraits.Traits
		require.NoError(t, resources.AccessCache(t.Context(), "c", func(cache service.Cache) { traits = cachetraits.Of(cache) }))
		require.Equal(t, cachetraits.OfKind(kind), traits)
		require.Equal(t, kind == "redis", traits.ZeroTTLIsForever, kind)
	})
}
