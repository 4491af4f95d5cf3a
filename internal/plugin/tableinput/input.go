package tableinput

import (
	"context"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/coordination"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/plugin/portion"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/status/live"
)

// New makes the input from a config that follows Spec.
func New(conf *service.ParsedConfig, res *service.Resources) (service.BatchInput, error) {
	in, err := newTableInput(conf, res)
	if err != nil {
		return nil, err
	}
	return portion.Input(res, service.AutoRetryNacksBatched(in), portion.GoOn), nil
}

// tableInput runs one reader for its whole life. "Connected" only mirrors whether any table can be read, for /ready.
type tableInput struct {
	client   *servicenow.Client
	reader   *capture.Reader
	group    *coordination.Group // nil without coordination
	messages *Messages
	metrics  *tableMetrics
	shown    *live.Input
	leave    func()
	log      *service.Logger
	stream   hosting.Stream

	start sync.Once
	stop  context.CancelFunc
	ended chan struct{}
	// reported is the outage that Connect last returned.
	reported error
}

func newTableInput(conf *service.ParsedConfig, res *service.Resources) (service.BatchInput, error) {
	parsed, err := Parse(conf)
	if err != nil {
		return nil, err
	}
	config := parsed.Reader
	config.Log = res.Logger()
	if config.Cache, err = Cache(res, parsed.CacheLabel); err != nil {
		return nil, err
	}
	if config.Client, err = connection.NewClient(conf, res); err != nil {
		return nil, err
	}
	host := config.Client.Host()
	in := &tableInput{
		client: config.Client, log: res.Logger(), ended: make(chan struct{}), shown: forStatus(&parsed, config, res),
		stream: hosting.StreamOf(res), messages: NewMessages(host),
		metrics: newTableMetrics(res.Metrics(), host, aliasesOf(config.Tables)),
	}
	if config.Tables = ownTables(&parsed, in.log); len(config.Tables) == 0 {
		in.client.Close()
		return idleInput{finished: config.StopWhenCaughtUp, leave: live.Process.JoinInput(in.shown)}, nil
	}
	if parsed.Coordination != nil {
		in.group, err = newGroup(&parsed, host, res)
		config.Assigner = groupAssigner{in.group}
	}
	if err == nil {
		in.reader, err = capture.NewReader(config)
	}
	if err != nil {
		in.client.Close()
		return nil, err
	}
	in.shown.Reader = in.reader
	in.leave = live.Process.JoinInput(in.shown)
	return in, nil
}

func (in *tableInput) run() {
	ctx, cancel := context.WithCancel(context.Background())
	in.stop = cancel
	go func() {
		defer close(in.ended)
		defer in.metrics.watch(in.reader)()
		if err := in.read(ctx); err != nil {
			in.log.Error(err.Error())
			in.stream.Fail(err)
		}
	}()
}

func (in *tableInput) read(ctx context.Context) error {
	if in.group != nil {
		return readInGroup(ctx, in.reader, in.group)
	}
	return in.reader.Run(ctx)
}

// changes are closed when ready may have a new answer.
func (in *tableInput) changes() (ofTables, ofGroup <-chan struct{}) {
	if in.group != nil {
		ofGroup = in.group.Changed()
	}
	return in.reader.Changed(), ofGroup
}

func (in *tableInput) ready() (ready bool, outage error) {
	if in.group != nil {
		if member, problem := in.group.Ready(); !member {
			return false, problem
		}
	}
	return in.reader.Ready()
}

func (in *tableInput) Connect(ctx context.Context) error {
	if err := in.stream.Built(ctx); err != nil {
		return err
	}
	in.start.Do(in.run)
	for {
		changed, regrouped := in.changes()
		switch ready, outage := in.ready(); {
		case ready:
			return nil
		case outage != nil && outage != in.reported: //nolint:errorlint // Each failed try is a new value, and is reported once.
			in.reported = outage
			return outage
		}
		select {
		case <-changed:
		case <-regrouped:
		case <-in.ended:
			return service.ErrEndOfInput
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (in *tableInput) ReadBatch(ctx context.Context) (service.MessageBatch, service.AckFunc, error) {
	for {
		changed, regrouped := in.changes()
		if ready, outage := in.ready(); !ready && outage != nil {
			return nil, nil, service.ErrNotConnected
		}
		select {
		case batch := <-in.reader.Batches():
			in.metrics.sent(batch)
			in.shown.Count(batch)
			return in.messages.Of(batch), onDelivery(batch.Ack), nil
		case <-changed:
		case <-regrouped:
		case <-in.ended:
			return nil, nil, service.ErrEndOfInput
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
}

// onDelivery calls ack only for a batch that was delivered. The retry wrapper repeats one that was not, so an error
// here means that the pipeline is stopping, and the checkpoint must stay behind the batch.
func onDelivery(ack func()) service.AckFunc {
	return func(_ context.Context, failure error) error {
		if failure == nil {
			ack()
		}
		return nil
	}
}

func (in *tableInput) Close(ctx context.Context) error {
	defer in.client.Close()
	defer in.leave()
	in.start.Do(func() { close(in.ended) })
	if in.stop != nil {
		in.stop()
	}
	select {
	case <-in.ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
