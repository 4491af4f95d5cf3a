package pipeline

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/plugin/tableinput"
)

// feedPageSize keeps a look at a large table cheap.
const feedPageSize = 100

// Feed reads one of the source's tables as a first run would, but for its deletes, with a checkpoint that is only in memory.
func (s *Source) Feed(table capture.TableConfig, log io.Writer) (Feed, error) {
	table.Deletes, table.DeleteOnFilterExit = capture.DeletesOff, false
	table.PageSize, table.PollInterval = min(table.PageSize, feedPageSize), time.Second
	conf := s.Reader
	conf.Tables, conf.Cache, conf.Log = []capture.TableConfig{table}, &memoryCache{values: map[string][]byte{}}, Log{To: log}
	conf.BackfillParallelism, conf.StopWhenCaughtUp = 1, true
	reader, err := capture.NewReader(conf)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	feed := &tableFeed{reader: reader, messages: tableinput.NewMessages(conf.Client.Host()), stop: stop, ended: make(chan struct{})}
	go func() {
		defer close(feed.ended)
		feed.failure = reader.Run(ctx)
	}()
	return feed, nil
}

type tableFeed struct {
	reader   *capture.Reader
	messages *tableinput.Messages
	stop     context.CancelFunc
	// failure is set once ended is closed.
	ended   chan struct{}
	failure error
}

func (f *tableFeed) Next(ctx context.Context) (Batch, error) {
	select {
	case batch := <-f.reader.Batches():
		defer batch.Ack()
		return f.messages.Of(batch), nil
	case <-f.ended:
		if f.failure == nil {
			return nil, io.EOF
		}
		return nil, cmp.Or(f.reader.Status()[0].Problem, f.failure) // The first does not repeat the table's name.
	case <-ctx.Done():
		_, outage := f.reader.Ready()
		return nil, cmp.Or(outage, ctx.Err())
	}
}

func (f *tableFeed) Close() {
	f.stop()
	<-f.ended
}

type memoryCache struct {
	mu     sync.Mutex
	values map[string][]byte
}

func (c *memoryCache) Get(_ context.Context, key string) (value []byte, found bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, found = c.values[key]
	return value, found, nil
}

func (c *memoryCache) Set(_ context.Context, key string, value []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values[key] = slices.Clone(value)
	return nil
}
