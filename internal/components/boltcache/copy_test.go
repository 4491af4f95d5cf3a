package boltcache

import (
	"bytes"
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/wait"
)

func TestACopyOfAFileInUseHoldsWholeTransactions(t *testing.T) {
	path := fileWith(t, nil)
	live := mustOpen(t, path)
	write := func(n byte) {
		value := bytes.Repeat([]byte{n}, 50_000)
		assert.NoError(t, live.SetMulti(t.Context(), service.CacheItem{Key: "a", Value: value}, service.CacheItem{Key: "z", Value: value}))
	}
	write(0)
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for n := byte(1); wait.Sleep(ctx, time.Millisecond) == nil; n++ {
			write(n)
		}
	})
	for range 20 {
		to := filepath.Join(t.TempDir(), "copy.db")
		require.NoError(t, Copy(path, to))
		copied := mustOpen(t, to)
		first, err := copied.Get(t.Context(), "a")
		require.NoError(t, err)
		requireValue(t, copied, "z", string(first))
	}
}
