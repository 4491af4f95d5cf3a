package tableoutput

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"unicode/utf8"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/wait"
)

// writeReport is what success_output and error_output receive. Users depend on its names.
type writeReport struct {
	Operation     apply.Operation  `json:"operation"`
	Outcome       apply.Outcome    `json:"outcome"`
	Table         string           `json:"table"`
	SysID         string           `json:"sys_id"`
	Number        string           `json:"number"`
	Status        int              `json:"status"`
	Attempts      int              `json:"attempts"`
	DroppedFields []string         `json:"dropped_fields"`
	Source        *reportSource    `json:"source,omitempty"`
	RequestBody   json.RawMessage  `json:"request_body,omitempty"`
	Class         apply.Class      `json:"class,omitempty"`
	Error         string           `json:"error,omitempty"`
	Message       string           `json:"message,omitempty"`
	Detail        string           `json:"detail,omitempty"`
	Original      *originalMessage `json:"original,omitempty"`
}

type reportSource struct {
	Topic     string `json:"topic"`
	Partition int64  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// originalMessage keeps the body byte for byte, since the id of a replayed create is derived from it.
type originalMessage struct {
	Body       *string           `json:"body,omitempty"`
	BodyBase64 []byte            `json:"body_base64,omitempty"`
	Metadata   map[string]string `json:"metadata"`
}

// secretMetadata matches what inputs such as http_server copy from a request's headers.
var secretMetadata = regexp.MustCompile(`(?i)authorization|cookie|password|secret|token|api.?key`)

func (o *tableOutput) report(msg *service.Message, m apply.Message, result apply.Result) *service.Message {
	report := writeReport{
		Operation: result.Operation, Outcome: result.Outcome, Table: cmp.Or(result.Table, m.Table), SysID: result.SysID,
		Number: result.Number, Status: result.Status, Attempts: result.Attempts, DroppedFields: append([]string{}, result.Dropped...),
		Class: result.Class, Message: result.Message, Detail: result.Detail,
	}
	if offset, err := strconv.ParseInt(m.Source.Offset, 10, 64); err == nil {
		partition, _ := strconv.ParseInt(m.Source.Partition, 10, 64) // 0 when the input gives none
		report.Source = &reportSource{m.Source.Topic, partition, offset}
	}
	if o.conf.ReportRequestBody {
		report.RequestBody = result.Request
	}

	out := service.NewMessage(nil)
	metadata := map[string]string{}
	_ = msg.MetaWalkMut(func(key string, value any) error {
		if value != nil && !secretMetadata.MatchString(key) {
			metadata[key] = metaText(msg, key)
			out.MetaSetMut(key, value)
		}
		return nil
	})
	out.MetaDelete("kafka_tombstone_message")
	out.MetaSet("servicenow_sys_id", result.SysID)
	out.MetaSet("servicenow_outcome", string(result.Outcome))
	out.MetaSet("servicenow_error_class", string(result.Class))

	if result.Err != nil {
		report.Error, report.Original = result.Err.Error(), &originalMessage{Metadata: metadata}
		if utf8.Valid(m.Body) {
			report.Original.Body = new(string(m.Body))
		} else {
			report.Original.BodyBase64 = m.Body
		}
	}
	encoded, _ := json.Marshal(report) // Only RequestBody could fail, and the writer made that.
	out.SetBytes(encoded)
	return out
}

// reportSuccesses holds until every report is taken, or ctx ends. A nack would repeat or dead-letter writes that worked.
func (o *tableOutput) reportSuccesses(ctx context.Context, batch service.MessageBatch, messages []apply.Message, results []apply.Result) error {
	var reports service.MessageBatch
	for i, result := range results {
		if result.Err == nil {
			reports = append(reports, o.report(batch[i], messages[i], result))
		}
	}
	for tries := 1; len(reports) > 0; tries++ {
		sent := reports.Copy()
		index := sent.Index()
		err := o.deliver(ctx, o.conf.SuccessOutput, sent)
		if err == nil {
			break
		}
		if partly, ok := errors.AsType[*service.BatchError](err); ok {
			failed := map[int]bool{}
			partly.WalkMessagesIndexedBy(index, func(i int, _ *service.Message, err error) bool {
				failed[i] = failed[i] || err != nil
				return true
			})
			var left service.MessageBatch
			for i, report := range reports {
				if didFail, seen := failed[i]; didFail || !seen {
					left = append(left, report)
				}
			}
			reports = left
		}
		o.res.Logger().Errorf("success_output %s did not take %d reports, so the stream holds: %v", o.conf.SuccessOutput, len(reports), err)
		if err := wait.Sleep(ctx, o.client.Backoff().After(tries)); err != nil {
			return err
		}
	}
	return nil
}

// deliver stops waiting when ctx ends, which an output resource does not.
func (o *tableOutput) deliver(ctx context.Context, label string, reports service.MessageBatch) error {
	done := make(chan error, 1)
	go func() {
		var writeErr error
		err := o.res.AccessOutput(ctx, label, func(out *service.ResourceOutput) { writeErr = out.WriteBatch(ctx, reports) })
		done <- cmp.Or(err, writeErr)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
