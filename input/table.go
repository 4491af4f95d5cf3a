package input

import (
	"context"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/captureconfig"
	"github.com/snconnect/snconnect/internal/connection"
	"github.com/snconnect/snconnect/internal/fatal"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func init() {
	service.MustRegisterBatchInput("servicenow_table", captureconfig.Spec(),
		func(conf *service.ParsedConfig, res *service.Resources) (service.BatchInput, error) {
			in, err := newTableInput(conf, res)
			if err != nil {
				return nil, err
			}
			return service.AutoRetryNacksBatched(in), nil
		})
}

// tableInput runs one reader for its whole life. "Connected" only mirrors whether any table can be read, for /ready.
type tableInput struct {
	client   *servicenow.Client
	reader   *capture.Reader
	messages *captureconfig.Messages
	metrics  *tableMetrics
	log      *service.Logger

	start sync.Once
	stop  context.CancelFunc
	ended chan struct{}
	// reported is the outage that Connect last returned.
	reported error
}

func newTableInput(conf *service.ParsedConfig, res *service.Resources) (*tableInput, error) {
	parsed, err := captureconfig.Parse(conf)
	if err != nil {
		return nil, err
	}
	config := parsed.Reader
	config.Log = res.Logger()
	if config.Cache, err = captureconfig.Cache(res, parsed.CacheLabel); err != nil {
		return nil, err
	}
	if config.Client, err = connection.NewClient(conf, res); err != nil {
		return nil, err
	}
	reader, err := capture.NewReader(config)
	if err != nil {
		config.Client.Close()
		return nil, err
	}
	return &tableInput{
		client: config.Client, reader: reader, log: res.Logger(), ended: make(chan struct{}),
		messages: captureconfig.NewMessages(config.Client.Host()),
		metrics:  newTableMetrics(res.Metrics(), config.Client.Host(), reader),
	}, nil
}

func (in *tableInput) run() {
	ctx, cancel := context.WithCancel(context.Background())
	in.stop = cancel
	go func() {
		defer close(in.ended)
		defer in.metrics.watch()()
		if err := in.reader.Run(ctx); err != nil {
			in.log.Error(err.Error())
			fatal.Report(err)
		}
	}()
}

func (in *tableInput) Connect(ctx context.Context) error {
	in.start.Do(in.run)
	for {
		changed := in.reader.Changed()
		switch ready, outage := in.reader.Ready(); {
		case ready:
			return nil
		case outage != nil && outage != in.reported: //nolint:errorlint // Each failed try is a new value, and is reported once.
			in.reported = outage
			return outage
		}
		select {
		case <-changed:
		case <-in.ended:
			return service.ErrEndOfInput
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (in *tableInput) ReadBatch(ctx context.Context) (service.MessageBatch, service.AckFunc, error) {
	for {
		changed := in.reader.Changed()
		if ready, outage := in.reader.Ready(); !ready && outage != nil {
			return nil, nil, service.ErrNotConnected
		}
		select {
		case batch := <-in.reader.Batches():
			in.metrics.sent(batch)
			ack := batch.Ack
			// The retry wrapper acknowledges only once everything has been delivered.
			return in.messages.Of(batch), func(context.Context, error) error { ack(); return nil }, nil
		case <-changed:
		case <-in.ended:
			return nil, nil, service.ErrEndOfInput
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
}

func (in *tableInput) Close(ctx context.Context) error {
	defer in.client.Close()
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
