package preview

import (
	"encoding/base64"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/meta"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Message is one at an output, fit to be shown. Users depend on its JSON names.
type Message struct {
	// From is a table's alias, or names an input.
	From     string            `json:"from"`
	Output   string            `json:"output"`
	Topic    string            `json:"topic,omitempty"`
	Key      *string           `json:"key,omitempty"`
	Headers  []Header          `json:"headers,omitempty"`
	Metadata map[string]string `json:"metadata"`
	// Body is in base64 if it is Binary.
	Body      string `json:"body"`
	Binary    bool   `json:"binary,omitempty"`
	Tombstone bool   `json:"tombstone,omitempty"`
	// ProcessorError by itself stops no message, and Rejected does.
	ProcessorError string `json:"processor_error,omitempty"`
	Rejected       string `json:"rejected,omitempty"`
	Write          *Write `json:"write,omitempty"`
}

// Header is one of a Kafka record.
type Header struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Write is what an output would do on the instance. It has a request, an Outcome, or after a dry run both.
type Write struct {
	Method string `json:"method,omitempty"`
	Target string `json:"target,omitempty"`
	Body   string `json:"body,omitempty"`

	Outcome       apply.Outcome `json:"outcome,omitempty"`
	Class         apply.Class   `json:"class,omitempty"`
	DroppedFields []string      `json:"dropped_fields,omitempty"`
	Details       apply.Details `json:"details,omitempty"`
	// FollowsAnother says that the look-ups did not see an earlier message's write to the same record.
	FollowsAnother bool `json:"follows_another,omitempty"`
}

func messageOf(from string, a pipeline.Arrival) Message {
	m := Message{
		From: from, Output: a.Output, Metadata: map[string]string{}, Binary: !utf8.Valid(a.Body),
		Tombstone: len(a.Body) == 0 && a.Metadata[meta.Tombstone] == "true", ProcessorError: words(a.Flagged), Rejected: words(a.Refused),
	}
	if m.Binary {
		m.Body = base64.StdEncoding.EncodeToString(a.Body)
	} else {
		m.Body = maskFields(a.Body)
	}
	for key, value := range a.Metadata {
		m.Metadata[key] = maskValue(key, value)
	}
	if record := a.Record; record != nil {
		if m.Topic = record.Topic; record.Key != nil {
			m.Key = new(string(record.Key))
		}
		for _, header := range record.Headers {
			m.Headers = append(m.Headers, Header{header.Key, maskValue(header.Key, string(header.Value))})
		}
	}
	if write := a.Write; write != nil {
		result := write.Result
		m.Write = &Write{Outcome: result.Outcome, Class: result.Class, DroppedFields: result.Dropped, FollowsAnother: write.Follows}
		m.Write.Details = result.Details
		if req := write.Request; req != nil {
			m.Write.Method, m.Write.Target, m.Write.Body = req.Method, req.Target(), requestBody(req)
		}
	}
	return m
}

// requestBody does not repeat a file, which is the message's own body.
func requestBody(req *servicenow.Request) string {
	if req.ContentType != "" {
		return fmt.Sprintf("(the message: %d bytes of %s)", len(req.Body), req.ContentType)
	}
	return maskFields(req.Body)
}

const mask = "***"

var (
	secretField = regexp.MustCompile(`(?i)("[\w.-]*(?:password|secret|token|api.?key|authorization)"\s*:\s*")(?:[^"\\]|\\.)+"`)
	urlLogin    = regexp.MustCompile(`(://)[^/\s"]+@`)
	urlSecret   = regexp.MustCompile(`(?i)([?&][\w.-]*(?:password|secret|token|key|sig)[\w.-]*=)[^&\s"]+`)
)

func maskValue(name, value string) string {
	if writeoutput.IsSecretMetadata(name) {
		return mask
	}
	return value
}

// maskFields hides the values of JSON fields that are named like secrets.
func maskFields(body []byte) string {
	return string(secretField.ReplaceAll(body, []byte("${1}"+mask+`"`)))
}

// maskLogins is for the engine's errors, which quote a processor's whole URL.
func maskLogins(text string) string {
	return urlSecret.ReplaceAllString(urlLogin.ReplaceAllString(text, "${1}"+mask+"@"), "${1}"+mask)
}

func words(err error) string {
	if err == nil {
		return ""
	}
	return maskLogins(err.Error())
}

// maskingWriter takes whole lines.
type maskingWriter struct{ to io.Writer }

func (w maskingWriter) Write(line []byte) (int, error) {
	_, err := io.WriteString(w.to, maskLogins(string(line)))
	return len(line), err
}
