// Package writeoutput makes a Benthos output of any apply.Target. It has what such outputs share: the common fields,
// connecting, holding, reports and metrics.
package writeoutput

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/plugin/engine"
	"github.com/snconnect/snconnect/internal/plugin/hold"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/status/live"
)

const holdCheckInterval = 5 * time.Second

type output[M any] struct {
	client   *servicenow.Client
	writer   *apply.Writer[M]
	messages func(service.MessageBatch) []M
	reporter *reporter
	stream   hosting.Stream
	shown    *live.Output
	leave    func()

	// connectFailures paces Connect in place of Benthos' try a second, which would use up a rate limit.
	connectFailures int
	// permanent is the failure that Connect keeps returning, so that a refused password is not tried again and again.
	permanent error
	// parked has at most one write, and parking is set while it does. Benthos reconnects for one batch at a time, so a
	// second could not be acknowledged before the first.
	parked  hold.Writes[chan error]
	parking atomic.Bool
}

// newOutput reads the connection fields from parsed.
func newOutput[M any](parsed *service.ParsedConfig, res *service.Resources, conf Config, api API[M]) (service.BatchOutput, error) {
	for field, label := range map[string]string{"success_output": conf.SuccessOutput, "error_output": conf.ErrorOutput} {
		if label != "" && !res.HasOutput(label) {
			return nil, fmt.Errorf("%s: there is no output resource labelled %q; add one under output_resources", field, label)
		}
	}
	client, err := connection.NewClient(parsed, res)
	if err != nil {
		return nil, err
	}
	shown := &live.Output{Stream: engine.Stream(res), Label: engine.Name(res), Client: client, Tables: api.Tables}
	writer := apply.New(client, api.Target(client, res.Logger()), conf.Policy, res.Logger(), newMetrics(res.Metrics(), shown))
	shown.Writer = writer
	return &output[M]{
		client: client, writer: writer, messages: api.Messages, reporter: &reporter{conf, res, client.Backoff(), shown},
		stream: hosting.StreamOf(res), shown: shown, leave: live.Process.JoinOutput(shown),
	}, nil
}

func (o *output[M]) Connect(ctx context.Context) error {
	if o.permanent != nil {
		<-ctx.Done()
		return o.permanent
	}
	if o.parking.Load() {
		return nil
	}
	err := o.writer.Start(ctx)
	o.shown.Connected(err)
	switch {
	case errors.Is(err, apply.ErrPermanent):
		o.permanent = err
		o.stream.Fail(err)
	case err != nil:
		o.connectFailures++
		return service.NewErrBackOff(err, o.client.Backoff().After(o.connectFailures))
	}
	return err
}

func (o *output[M]) WriteBatch(ctx context.Context, batch service.MessageBatch) error {
	if len(batch) == 0 {
		return nil
	}
	if done, held := o.parked.Resume(batch); held {
		defer o.parking.Store(false)
		defer o.parked.Release(done)
		return <-done // Benthos stays unready until this returns.
	}
	messages, claims, done := o.messages(batch), claimsOf(batch), make(chan error, 1)
	go func() { done <- o.write(ctx, batch, messages, claims) }()
	for checks := time.Tick(holdCheckInterval); ; {
		select {
		case err := <-done:
			return err
		case <-checks:
		}
		if !o.writer.Holding() {
			continue
		}
		if first := o.parking.CompareAndSwap(false, true); first {
			return o.parked.Park(batch, done)
		}
	}
}

func claimsOf(batch service.MessageBatch) []apply.Claim {
	claims := make([]apply.Claim, len(batch))
	for i, msg := range batch {
		if claim := kafkaio.Claim(msg); claim != nil {
			claims[i] = claim
		}
	}
	return claims
}

// write returns Benthos' answer for the batch. A message that is given back is acknowledged, and its input knows better.
func (o *output[M]) write(ctx context.Context, batch service.MessageBatch, messages []M, claims []apply.Claim) error {
	results, err := o.writer.WriteClaimed(ctx, messages, claims, o.reporter.deadLetter(batch))
	if err == nil {
		err = o.reporter.reportSuccesses(ctx, batch, results)
	}
	if err != nil {
		// The pipeline is being stopped. Any other error would be a nack, and `fallback` would dead-letter good messages.
		return service.ErrNotConnected
	}
	first := slices.IndexFunc(results, func(result apply.Result) bool { return !result.Done() })
	if first < 0 {
		return nil
	}
	failed := service.NewBatchError(batch, results[first].Err) // For a batch of one, `fallback` passes on only this headline.
	for i, result := range results {
		if !result.Done() {
			failed = failed.Failed(i, result.Err)
		}
	}
	return failed
}

func (o *output[M]) Close(context.Context) error {
	o.leave()
	o.writer.Close()
	o.client.Close()
	return nil
}
