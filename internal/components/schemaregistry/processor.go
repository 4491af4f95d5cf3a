package schemaregistry

import (
	"context"
	"errors"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"golang.org/x/time/rate"

	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

const (
	// retryFailedAfter is how long "no such schema" is believed, so that a run of such messages makes few requests.
	retryFailedAfter = 5 * time.Second
	// maxCached bounds each cache, since subjects and schemas may come from the data.
	maxCached = 1024
)

const failureDescription = "While the registry cannot be reached, messages are held and the request is repeated. " +
	"A message that cannot be converted goes on unchanged and flagged with the error, as with any processor, so wrap the output in `reject_errored`. " +
	"Tombstones (`kafka_tombstone_message` and an empty body) pass through."

// processor is what encoding and decoding share: everything but the conversion of one message.
type processor struct {
	registry *registry
	convert  func(ctx context.Context, message *service.Message, body []byte) error
	complain rate.Sometimes
}

func newProcessor(r *registry, convert func(context.Context, *service.Message, []byte) error) *processor {
	return &processor{registry: r, convert: convert, complain: rate.Sometimes{Interval: 10 * time.Second}}
}

func (p *processor) ProcessBatch(ctx context.Context, batch service.MessageBatch) ([]service.MessageBatch, error) {
	for _, message := range batch {
		err := p.process(ctx, message)
		if err == nil {
			continue
		}
		if ctx.Err() != nil {
			// A processor cannot nack: what it returns goes on, and what it drops is acknowledged. A forced stop
			// reaches the output just after it reaches us, so wait until nothing takes the unconverted batch.
			time.Sleep(hosting.StopLinger)
			return nil, err
		}
		message.SetError(err)
		// Benthos logs flagged messages at debug level only.
		p.complain.Do(func() { p.registry.log.Errorf("A message goes on unconverted and flagged as failed: %v", err) })
	}
	return []service.MessageBatch{batch}, nil
}

func (p *processor) process(ctx context.Context, message *service.Message) error {
	body, err := message.AsBytes()
	if err != nil {
		return err
	}
	if len(body) > 0 {
		return p.convert(ctx, message, body)
	}
	if flag, _ := message.MetaGet(meta.Tombstone); flag != "true" {
		return errors.New("the message is empty but not marked with kafka_tombstone_message")
	}
	return nil
}

func (p *processor) Close(context.Context) error {
	p.registry.http.CloseIdleConnections()
	return nil
}

// eitherBool reads the first of two spellings of a setting that is present.
func eitherBool(read *configread.Reader, otherwise bool, paths ...[]string) bool {
	for _, path := range paths {
		if read.Has(path...) {
			return read.Bool(path...)
		}
	}
	return otherwise
}
