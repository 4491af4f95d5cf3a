package tableoutput

import (
	"context"
	"errors"
	"fmt"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/fatal"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// New makes the output from a config that follows Spec. It has no batching policy, because Benthos would then fail a
// whole source batch for one bad message.
func New(conf *service.ParsedConfig, res *service.Resources) (service.BatchOutput, service.BatchPolicy, int, error) {
	out, err := newTableOutput(conf, res)
	if err != nil {
		return nil, service.BatchPolicy{}, 0, err
	}
	return out, service.BatchPolicy{}, out.conf.MaxInFlight, nil
}

type tableOutput struct {
	conf   Config
	res    *service.Resources
	client *servicenow.Client
	writer *apply.Writer
	// connectFailures paces Connect in place of Benthos' try a second, which would use up a rate limit.
	connectFailures int
	// permanent is the failure that Connect keeps returning, so that a refused password is not tried again and again.
	permanent error
	hold      hold
}

func newTableOutput(parsed *service.ParsedConfig, res *service.Resources) (*tableOutput, error) {
	conf, err := Parse(parsed)
	if err != nil {
		return nil, err
	}
	for field, label := range map[string]string{"success_output": conf.SuccessOutput, "error_output": conf.ErrorOutput} {
		if label != "" && !res.HasOutput(label) {
			return nil, fmt.Errorf("%s: there is no output resource labelled %q; add one under output_resources", field, label)
		}
	}
	client, err := connection.NewClient(parsed, res)
	if err != nil {
		return nil, err
	}
	writer, err := apply.New(client, conf.Writer, res.Logger(), newTableMetrics(res.Metrics(), conf.Writer.Tables))
	if err != nil {
		client.Close()
		return nil, err
	}
	return &tableOutput{conf: conf, res: res, client: client, writer: writer}, nil
}

func (o *tableOutput) Connect(ctx context.Context) error {
	if o.permanent != nil {
		<-ctx.Done()
		return o.permanent
	}
	if o.hold.isParked() {
		return nil
	}
	err := o.writer.Start(ctx)
	switch {
	case errors.Is(err, apply.ErrPermanent):
		o.permanent = err
		fatal.Report(err)
	case err != nil:
		o.connectFailures++
		return service.NewErrBackOff(err, o.client.Backoff().After(o.connectFailures))
	}
	return err
}

func (o *tableOutput) write(ctx context.Context, batch service.MessageBatch, messages []apply.Message) written {
	var deadLetter apply.DeadLetter
	if o.conf.ErrorOutput != "" {
		deadLetter = func(ctx context.Context, i int, result apply.Result) error {
			o.res.Logger().Warnf("Sending a message to %s: %v", o.conf.ErrorOutput, result.Err)
			return o.deliver(ctx, o.conf.ErrorOutput, service.MessageBatch{o.report(batch[i], messages[i], result)})
		}
	}
	results, err := o.writer.Write(ctx, messages, deadLetter)
	if err == nil && o.conf.SuccessOutput != "" {
		err = o.reportSuccesses(ctx, batch, messages, results)
	}
	return written{results, err}
}

func (o *tableOutput) WriteBatch(ctx context.Context, batch service.MessageBatch) error {
	outcome := o.writeOrPark(ctx, batch)
	if outcome.err != nil {
		// The batch is parked, or the pipeline is being stopped. Any other error would be a nack, and `fallback` would
		// dead-letter good messages.
		return service.ErrNotConnected
	}

	var failed *service.BatchError
	for i, result := range outcome.results {
		if result.Done() {
			continue
		}
		if failed == nil {
			// For a batch of one, `fallback` passes on only the headline.
			failed = service.NewBatchError(batch, result.Err)
		}
		failed = failed.Failed(i, result.Err)
	}
	if failed != nil {
		return failed
	}
	return nil
}

func (o *tableOutput) Close(context.Context) error {
	o.writer.Close()
	o.client.Close()
	return nil
}
