package writeoutput

import (
	"context"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Rehearsal shows what an output would send. It only reads from the instance, and makes no reports.
type Rehearsal interface {
	// Try returns what would become of each message. Its first call logs in.
	Try(ctx context.Context, batch service.MessageBatch) ([]apply.Rehearsed, error)
	Close()
}

type rehearsal[M any] struct {
	client   *servicenow.Client
	writes   *apply.Rehearsal[M]
	messages func(service.MessageBatch) []M
	started  bool
}

func newRehearsal[M any](parsed *service.ParsedConfig, log apply.Logger, conf Config, api API[M]) (Rehearsal, error) {
	config, _, err := connection.Parse(parsed)
	if err != nil {
		return nil, err
	}
	client, err := servicenow.New(config)
	if err != nil {
		return nil, err
	}
	conf.Policy.SettleTime = 0 // Nothing is written, so nothing is slow to show.
	writes := apply.NewRehearsal(client, api.Target(client, log), conf.Policy, log)
	return &rehearsal[M]{client: client, writes: writes, messages: api.Messages}, nil
}

func (r *rehearsal[M]) Try(ctx context.Context, batch service.MessageBatch) (all []apply.Rehearsed, err error) {
	if !r.started {
		if err := r.client.Retry(ctx, func() error { return r.writes.Start(ctx) }); err != nil {
			return nil, err
		}
		r.started = true
	}
	for _, message := range r.messages(batch) {
		rehearsed, err := r.writes.Try(ctx, message)
		if err != nil {
			return nil, err
		}
		all = append(all, rehearsed)
	}
	return all, nil
}

func (r *rehearsal[M]) Close() {
	r.writes.Close()
	r.client.Close()
}
