package writeoutput

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/plugin/meta"
	"github.com/snconnect/snconnect/internal/status/live"
	"github.com/snconnect/snconnect/internal/wait"
)

// writeReport is what success_output and error_output receive. Users depend on its names.
type writeReport struct {
	Operation     string           `json:"operation"`
	Outcome       apply.Outcome    `json:"outcome"`
	Table         string           `json:"table"`
	SysID         string           `json:"sys_id"`
	Number        string           `json:"number"`
	Status        int              `json:"status"`
	Attempts      int              `json:"attempts"`
	DroppedFields []string         `json:"dropped_fields"`
	Unresolved    []string         `json:"unresolved_references,omitempty"`
	ModCount      *int             `json:"sys_mod_count,omitempty"`
	UpdatedOn     string           `json:"sys_updated_on,omitempty"`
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
	Body        *string           `json:"body,omitempty"`
	BodyBase64  []byte            `json:"body_base64,omitempty"`
	BodyLeftOut int               `json:"body_left_out,omitempty"` // its size
	Metadata    map[string]string `json:"metadata"`
}

var secretWords = []string{"authorization", "cookie", "password", "secret", "token", "apikey", "api-key", "api_key", "api.key", "api key"}

// IsSecretMetadata matches what inputs such as http_server copy from a request's headers. A regular expression here would be
// most of a report's cost.
func IsSecretMetadata(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(key, word) })
}

// reporter sends reports to success_output and error_output.
type reporter struct {
	conf  Config
	res   *service.Resources
	waits wait.Backoff
	shown *live.Output
}

// report takes an original, with its body filled in, only for a failure.
func (r *reporter) report(msg *service.Message, result apply.Result, original *originalMessage) *service.Message {
	report := writeReport{
		Operation: result.Operation, Outcome: result.Outcome, Table: cmp.Or(result.Table, result.UnlistedTable), SysID: result.SysID,
		Number: result.Number, Status: result.Status, Attempts: result.Attempts, DroppedFields: append([]string{}, result.Dropped...),
		Class: result.Class, Message: result.Message, Detail: result.Detail,
		Unresolved: result.Unresolved, ModCount: result.Version.ModCount, UpdatedOn: result.Version.UpdatedOn,
	}
	source := KafkaRecord(msg)
	if offset, err := strconv.ParseInt(source.Offset, 10, 64); err == nil {
		partition, _ := strconv.ParseInt(source.Partition, 10, 64) // 0 when the input gives none
		report.Source = &reportSource{source.Topic, partition, offset}
	}
	if r.conf.ReportRequestBody {
		report.RequestBody = result.Request
	}

	out := service.NewMessage(nil)
	if result.Err != nil {
		report.Error, report.Original, original.Metadata = result.Err.Error(), original, map[string]string{}
	}
	_ = msg.MetaWalkMut(func(key string, value any) error {
		if value == nil || IsSecretMetadata(key) {
			return nil
		}
		out.MetaSetMut(key, value)
		if report.Original != nil {
			original.Metadata[key] = MetaText(msg, key)
		}
		return nil
	})
	out.MetaDelete(meta.Tombstone)
	out.MetaSet(meta.SysID, result.SysID)
	out.MetaSet(meta.Outcome, string(result.Outcome))
	out.MetaSet(meta.ErrorClass, string(result.Class))

	encoded, _ := json.Marshal(report) // Only RequestBody could fail, and the writer made that.
	out.SetBytes(withDetails(encoded, result.Details))
	return out
}

// withDetails adds a member to the end of an encoded report.
func withDetails(report []byte, details apply.Details) []byte {
	if details == nil {
		return report
	}
	object, _ := json.Marshal(map[string]apply.Details{details.ReportField(): details}) // Details promise to encode.
	return slices.Concat(report[:len(report)-1], []byte(","), object[1:])
}

// deadLetter returns nil when there is no error_output.
func (r *reporter) deadLetter(batch service.MessageBatch) apply.DeadLetter {
	if r.conf.ErrorOutput == "" {
		return nil
	}
	return func(ctx context.Context, i int, result apply.Result) error {
		r.res.Logger().Warnf("Sending a message to %s: %v", r.conf.ErrorOutput, result.Err)
		defer r.shown.Reporting(1, r.conf.ErrorOutput)()
		body, _ := batch[i].AsBytes()
		err := r.deliver(ctx, r.conf.ErrorOutput, service.MessageBatch{r.report(batch[i], result, originalWith(body))})
		if err == nil || len(body) < largeBody || r.conf.KeptElsewhere == nil || !r.conf.KeptElsewhere(batch[i]) {
			return err
		}
		r.res.Logger().Warnf("%s did not take the report, which goes again without the message's %d bytes: %v", r.conf.ErrorOutput, len(body), err)
		return r.deliver(ctx, r.conf.ErrorOutput, service.MessageBatch{r.report(batch[i], result, &originalMessage{BodyLeftOut: len(body)})})
	}
}

// largeBody is the least that could make a report too large for Kafka's usual megabyte, since JSON may take six bytes for one.
const largeBody = 128 << 10

func originalWith(body []byte) *originalMessage {
	if utf8.Valid(body) {
		return &originalMessage{Body: new(string(body))}
	}
	return &originalMessage{BodyBase64: body}
}

// reportSuccesses holds until every report is taken, or ctx ends. A nack would repeat or dead-letter writes that worked.
func (r *reporter) reportSuccesses(ctx context.Context, batch service.MessageBatch, results []apply.Result) error {
	var left service.MessageBatch
	for i, result := range results {
		if result.Err == nil && result.Outcome != apply.GivenBack && r.conf.SuccessOutput != "" {
			left = append(left, r.report(batch[i], result, nil))
		}
	}
	if len(left) == 0 {
		return nil
	}
	defer r.shown.Reporting(len(left), r.conf.SuccessOutput)()
	try := func() error {
		if len(left) == 0 {
			return nil
		}
		sent := left.Copy()
		index := sent.Index()
		err := r.deliver(ctx, r.conf.SuccessOutput, sent)
		if partly, ok := errors.AsType[*service.BatchError](err); ok {
			left = notTaken(left, index, partly)
		}
		return err
	}
	return wait.Retry(ctx, r.waits, try, func(failure wait.Failure) bool {
		r.res.Logger().Errorf("success_output %s did not take %d reports, so the stream holds: %v",
			r.conf.SuccessOutput, len(left), failure.Err)
		return true
	})
}

// notTaken returns the reports that failed, or that the error does not mention.
func notTaken(reports service.MessageBatch, index *service.Indexer, partly *service.BatchError) (left service.MessageBatch) {
	failed := map[int]bool{}
	partly.WalkMessagesIndexedBy(index, func(i int, _ *service.Message, err error) bool {
		failed[i] = failed[i] || err != nil
		return true
	})
	for i, report := range reports {
		if didFail, seen := failed[i]; didFail || !seen {
			left = append(left, report)
		}
	}
	return left
}

// deliver stops waiting when ctx ends, which an output resource does not.
func (r *reporter) deliver(ctx context.Context, label string, reports service.MessageBatch) error {
	done := make(chan error, 1)
	go func() {
		var writeErr error
		err := r.res.AccessOutput(ctx, label, func(out *service.ResourceOutput) { writeErr = out.WriteBatch(ctx, reports) })
		done <- cmp.Or(err, writeErr)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
