package kafkaio

import (
	"bytes"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/bloblang"
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"
)

// LoopHeader names a topic that a record has been copied from, as "<cluster>/<topic>". Records keep it for as long as
// their topics do, so its form cannot change; a new form needs a new name.
const LoopHeader = "snconnect_origin"

// LoopMark is the value of a LoopHeader. The cluster is its id, or hermes.Identity.
func LoopMark(cluster, topic string) []byte { return []byte(cluster + "/" + topic) }

// HasLooped reports whether a record has been in its destination before, or has come back to its source. It takes their marks.
func HasLooped(record *kgo.Record, source, destination []byte) bool {
	return slices.ContainsFunc(record.Headers, func(h kgo.RecordHeader) bool {
		return h.Key == LoopHeader && (bytes.Equal(h.Value, destination) || bytes.Equal(h.Value, source))
	})
}

// headers returns the source record's headers in their order, as far as they are wanted and the pipeline has left
// their metadata alone, and then the other wanted metadata by name. The result may be appended to.
func (e *encoder) headers(msg *service.Message, o *origin) []kgo.RecordHeader {
	var source, headers []kgo.RecordHeader
	if o != nil {
		source = o.record.Headers
	}
	filtered := !e.Metadata.IsEmpty()
	if all := e.CopyHeaders || e.replicaHeaders && o.isReplica(); all || filtered {
		headers = e.sourceHeaders(msg, o, source, all)
	}
	if !filtered {
		return headers
	}
	copied := len(headers)
	headers = slices.Grow(headers, e.addedHeaders)
	_ = msg.MetaWalkMut(func(key string, value any) error {
		if e.wanted(key) && !hasHeader(source, key) {
			headers = appendHeader(headers, key, value, false)
		}
		return nil
	})
	e.addedHeaders = len(headers) - copied
	slices.SortFunc(headers[copied:], func(a, b kgo.RecordHeader) int { return strings.Compare(a.Key, b.Key) })
	return headers
}

func (e *encoder) sourceHeaders(msg *service.Message, o *origin, source []kgo.RecordHeader, all bool) []kgo.RecordHeader {
	if len(source) == 0 {
		return nil
	}
	// Walking backwards meets first the value that a repeated name left in metadata.
	edited := map[string]bool{}
	untouched := all
	for _, h := range slices.Backward(source) {
		if _, seen := edited[h.Key]; !seen {
			edited[h.Key] = !o.reserved(h.Key) && (o.multi || !metadataIs(msg, h))
			untouched = untouched && !edited[h.Key]
		}
	}
	if untouched {
		return slices.Clip(source)
	}
	var headers []kgo.RecordHeader
	written := map[string]bool{}
	for _, h := range source {
		switch {
		case !all && !e.wanted(h.Key):
		case !edited[h.Key] || o.multi && listIs(msg, h.Key, source):
			headers = append(headers, h)
		case !written[h.Key]:
			written[h.Key] = true
			if value, kept := msg.MetaGetMut(h.Key); kept {
				headers = appendHeader(headers, h.Key, value, o.multi)
			}
		}
	}
	return headers
}

// wanted applies the metadata filter once per name and batch, since its patterns are slow.
func (e *encoder) wanted(name string) bool {
	match, known := e.matches[name]
	if !known {
		match = e.Metadata.Match(name)
		e.matches[name] = match
	}
	return match
}

func metadataIs(msg *service.Message, h kgo.RecordHeader) bool {
	value, kept := msg.MetaGetMut(h.Key)
	return kept && valueIs(value, h.Value)
}

func valueIs(value any, raw []byte) bool {
	if text, isText := value.(string); isText {
		return raw != nil && text == string(raw)
	}
	return value == nil && raw == nil
}

// listIs reports whether the list that multi_header made for a name is unchanged.
func listIs(msg *service.Message, name string, source []kgo.RecordHeader) bool {
	value, _ := msg.MetaGetMut(name)
	list, _ := value.([]any)
	for _, h := range source {
		if h.Key == name {
			if len(list) == 0 || !valueIs(list[0], h.Value) {
				return false
			}
			list = list[1:]
		}
	}
	return len(list) == 0
}

func hasHeader(headers []kgo.RecordHeader, name string) bool {
	return slices.ContainsFunc(headers, func(h kgo.RecordHeader) bool { return h.Key == name })
}

func appendHeader(headers []kgo.RecordHeader, name string, value any, expandList bool) []kgo.RecordHeader {
	if list, isList := value.([]any); isList && expandList {
		for _, item := range list {
			headers = appendHeader(headers, name, item, false)
		}
		return headers
	}
	header := kgo.RecordHeader{Key: name}
	if value != nil {
		header.Value = []byte(bloblang.ValueToString(value))
	}
	return append(headers, header)
}
