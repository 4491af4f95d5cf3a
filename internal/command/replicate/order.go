package replicate

import (
	"context"
	"errors"
	"slices"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

const keepOrderName = "keep_order"

var errBehindFailure = errors.New("a processor has failed on this record or an earlier one")

// keepOrder follows a replication's processors, and fails each record behind one that they have failed on. Otherwise the rest of
// the batch would be written first, and the retried record would end up as the latest of its key.
type keepOrder struct{}

// withKeepOrder also makes the processors the one case of a switch, which joins what they yield into one batch in the source's
// order. The batches of a split or a group_by would otherwise be written side by side.
func withKeepOrder(config pipeline.Value) pipeline.Value {
	none := pipeline.MapValue()
	joined := none.With("switch", pipeline.ListValue(none.With("processors", config.Field("pipeline", "processors"))))
	return config.With("pipeline", none.With("processors", pipeline.ListValue(joined, none.With(keepOrderName, none))))
}

func newKeepOrder(*service.ParsedConfig, *service.Resources) (service.BatchProcessor, error) {
	return keepOrder{}, nil
}

func (keepOrder) ProcessBatch(_ context.Context, batch service.MessageBatch) ([]service.MessageBatch, error) {
	if first := slices.IndexFunc(batch, func(msg *service.Message) bool { return msg.GetError() != nil }); first >= 0 {
		for first > 0 && ofOneRecord(batch[first-1], batch[first]) {
			first--
		}
		for _, msg := range batch[first:] {
			if msg.GetError() == nil {
				msg.SetError(errBehindFailure)
			}
		}
	}
	return []service.MessageBatch{batch}, nil
}

// ofOneRecord reports whether a processor has made both from one record. That is retried whole, so a part that was written would
// be written again at each try.
func ofOneRecord(a, b *service.Message) bool {
	offset, known := a.MetaGet(meta.KafkaOffset)
	other, _ := b.MetaGet(meta.KafkaOffset)
	return known && offset == other
}

func (keepOrder) Close(context.Context) error { return nil }
