package schemaregistry

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redpanda-data/benthos/v4/public/schema"
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// world is a registry that processors reach in memory, so that tests of waiting run on virtual time.
type world struct {
	*testing.T
	registry *srfake.Registry
	requests atomic.Int64
	fault    atomic.Pointer[http.HandlerFunc]
	fatal    atomic.Pointer[error]
}

func inWorld(t *testing.T, test func(w *world)) {
	t.Helper()
	registry := srfake.New()
	t.Cleanup(registry.Close)
	synctest.Test(t, func(t *testing.T) { test(&world{T: t, registry: registry}) })
}

func (w *world) RoundTrip(req *http.Request) (*http.Response, error) {
	w.requests.Add(1)
	handler := w.registry.Handler()
	if fault := w.fault.Load(); fault != nil {
		handler = *fault
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, req)
	return recorder.Result(), nil
}

func (w *world) answerAll(status int, body string) {
	w.fault.Store(new(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { http.Error(out, body, status) })))
}

func (w *world) build(spec *service.ConfigSpec, create func(*service.ParsedConfig, *service.Resources) (*processor, error), yaml string) *processor {
	conf, err := spec.ParseYAML(fmt.Sprintf("{url: 'http://app:hunter2@%s', %s}", w.registry.URL()[len("http://"):], yaml), nil)
	require.NoError(w, err)
	p, err := create(conf, service.MockResources())
	require.NoError(w, err)
	p.registry.http.Transport = w
	p.registry.reportFatal = func(err error) { w.fatal.Store(&err) }
	return p
}

func (w *world) encoder(yaml string) *processor {
	return w.build(encodeSpec(), newEncodeProcessor, yaml)
}
func (w *world) decoder(yaml string) *processor {
	return w.build(decodeSpec(), newDecodeProcessor, yaml)
}

func (w *world) register(subject string, format sr.SchemaType, text string, references ...sr.SchemaReference) {
	_, _, err := w.registry.RegisterSchema(subject, sr.Schema{Type: format, Schema: text, References: references})
	require.NoError(w, err)
}

func (w *world) run(p *processor, message *service.Message) *service.Message {
	batches, err := p.ProcessBatch(w.Context(), service.MessageBatch{message.Copy()})
	require.NoError(w, err)
	return batches[0][0]
}

// requireHeld shows that nothing comes out for an hour, and returns what comes out once the fault is gone.
func (w *world) requireHeld(p *processor, message *service.Message) *service.Message {
	out := make(chan *service.Message, 1)
	go func() { out <- w.run(p, message) }()
	time.Sleep(time.Hour)
	require.Empty(w, out)
	w.fault.Store(nil)
	return <-out
}

func (w *world) body(message *service.Message) string {
	require.NoError(w, message.GetError())
	body, err := message.AsBytes()
	require.NoError(w, err)
	return string(body)
}

func structure(columns ...string) any {
	common := schema.Common{Name: "incident", Type: schema.Object}
	for _, name := range columns {
		common.Children = append(common.Children, schema.Common{Name: name, Type: schema.String, Optional: true})
	}
	return common.ToAny()
}

func row(body string, structure any) *service.Message {
	message := service.NewMessage([]byte(body))
	if structure != nil {
		message.MetaSetMut("schema", structure)
	}
	return message
}

func TestEachStructureIsRegisteredOnce(t *testing.T) {
	for format := range formats {
		inWorld(t, func(w *world) {
			config := "subject: s, schema_metadata: schema, format: " + format
			encode, decode, shared := w.encoder(config), w.decoder("avro: {raw_unions: true}"), structure("b")
			first := w.run(encode, row(`{"b":"1"}`, shared))
			before := w.requests.Load()
			for _, same := range []any{shared, structure("b")} {
				require.Equal(w, w.body(first), w.body(w.run(encode, row(`{"b":"1"}`, same))))
			}
			require.Equal(w, before, w.requests.Load())

			wider := row(`{"a":"2","b":"3"}`, structure("a", "b"))
			second := w.run(encode, wider)
			require.Equal(w, w.body(second), w.body(w.run(w.encoder(config), wider)), "after a restart")
			require.JSONEq(w, `{"b":"1"}`, w.body(w.run(decode, first)))
			decoded := w.run(decode, second)
			require.JSONEq(w, `{"a":"2","b":"3"}`, w.body(decoded))
			id, _ := decoded.MetaGet("schema_id")
			require.Equal(w, "2", id)
		})
	}
}

func TestReferencesAreFollowedToAnyDepth(t *testing.T) {
	for format, texts := range map[sr.SchemaType][5]string{
		sr.TypeAvro: {
			"acme.City", `{"type":"record","name":"City","namespace":"acme","fields":[{"name":"name","type":"string"}]}`,
			"acme.Site", `{"type":"record","name":"Site","namespace":"acme","fields":[{"name":"city","type":"City"}]}`,
			`{"type":"record","name":"Row","fields":[{"name":"site","type":["null","acme.Site"]},{"name":"home","type":"acme.City"}]}`,
		},
		sr.TypeJSON: {
			"city.json", `{"properties":{"name":{"type":"string"}}}`,
			"https://schemas.example/site.json", `{"properties":{"city":{"$ref":"city.json"}}}`,
			`{"properties":{"site":{"$ref":"https://schemas.example/site.json"},"home":{"$ref":"city.json"}}}`,
		},
		sr.TypeProtobuf: {
			"city.proto", `syntax = "proto3"; message City { string name = 1; }`,
			"site.proto", `syntax = "proto3"; import "city.proto"; message Site { City city = 1; }`,
			`syntax = "proto3"; import "site.proto"; import "city.proto"; message Row { Site site = 1; City home = 2; }`,
		},
	} {
		inWorld(t, func(w *world) {
			city, site := sr.SchemaReference{Name: texts[0], Subject: "a/city", Version: 1}, sr.SchemaReference{Name: texts[2], Subject: "site", Version: 1}
			w.register(city.Subject, format, texts[1])
			w.register(site.Subject, format, texts[3], city)
			w.register("s", format, texts[4], site, city)
			const body = `{"site":{"city":{"name":"a"}},"home":{"name":"b"}}`
			encode := w.encoder("subject: s")
			require.JSONEq(w, body, w.body(w.run(w.decoder("avro_raw_json: true"), w.run(encode, row(body, nil)))))
			require.ErrorContains(w, w.run(encode, row(`{"site":{"city":{"name":1}},"home":{"name":"b"}}`, nil)).GetError(), "name")
		})
	}
}

func TestAnOutageHoldsMessagesUntilItEnds(t *testing.T) {
	for _, fault := range []struct {
		status int
		body   string
	}{
		{503, "down"}, {404, "<html>no backend</html>"}, {429, ""}, {302, ""}, {200, "<html>sign in</html>"}, {200, "{}"},
		{500, `{"error_code":50001,"message":"store error"}`},
	} {
		inWorld(t, func(w *world) {
			w.answerAll(fault.status, fault.body)
			record := w.requireHeld(w.encoder("subject: s, schema_metadata: schema, format: protobuf"), row(`{"a":"1"}`, structure("a")))
			w.answerAll(fault.status, fault.body)
			require.Equal(w, w.body(record), w.body(w.requireHeld(w.encoder("subject: s"), row(`{"a":"1"}`, nil))))
			w.answerAll(fault.status, fault.body)
			require.JSONEq(w, `{"a":"1"}`, w.body(w.requireHeld(w.decoder(""), record)))
			require.Nil(w, w.fatal.Load())
		})
	}
}

func TestKnownSchemasOutlastAnOutageAndNewVersionsAreFoundAfterIt(t *testing.T) {
	inWorld(t, func(w *world) {
		encode, decode := w.encoder("subject: s"), w.decoder("")
		w.register("s", sr.TypeAvro, `"int"`)
		record := w.run(encode, row(`1`, nil))
		require.Equal(w, "1", w.body(w.run(decode, record)))

		w.register("s", sr.TypeAvro, `"long"`)
		w.answerAll(503, "down")
		time.Sleep(time.Hour)
		require.Equal(w, "\x00\x00\x00\x00\x01\x02", w.body(w.run(encode, row(`1`, nil))))
		require.Equal(w, "1", w.body(w.run(decode, record)))
		w.fault.Store(nil)
		time.Sleep(time.Hour)
		require.Equal(w, "\x00\x00\x00\x00\x02\x02", w.body(w.run(encode, row(`1`, nil))))
	})
}

func TestARefusalEndsTheProcessAndLetsNothingThrough(t *testing.T) {
	for status, want := range map[int]string{401: "check basic_auth", 409: "use a new subject"} {
		inWorld(t, func(w *world) {
			w.answerAll(status, fmt.Sprintf(`{"error_code":%d,"message":"no"}`, status))
			w.requireHeld(w.encoder("subject: s, schema_metadata: schema"), row(`{}`, structure("a")))
			require.ErrorContains(w, *w.fatal.Load(), want)
			require.NotContains(w, (*w.fatal.Load()).Error(), "hunter2")
		})
	}
}

func TestCredentialsThatHaveWorkedAreWaitedFor(t *testing.T) {
	inWorld(t, func(w *world) {
		encode := w.encoder("subject: s, schema_metadata: schema")
		w.body(w.run(encode, row(`{}`, structure("a"))))
		w.answerAll(401, "")
		w.body(w.requireHeld(encode, row(`{}`, structure("b"))))
		require.Nil(w, w.fatal.Load())
	})
}

func TestGivingUpDoesNotFailTheNextMessage(t *testing.T) {
	inWorld(t, func(w *world) {
		encode, message := w.encoder("subject: s, schema_metadata: schema"), row(`{}`, structure("a"))
		w.answerAll(503, "down")
		ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
		defer cancel()
		_, err := encode.ProcessBatch(ctx, service.MessageBatch{message.Copy()})
		require.Error(w, err)
		w.fault.Store(nil)
		w.body(w.run(encode, message))
	})
}

func TestTombstonesPassAndOtherEmptyMessagesFail(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, p := range []*processor{w.encoder("subject: s, schema_metadata: schema"), w.decoder("")} {
			for _, flag := range []any{true, "true"} {
				tombstone := service.NewMessage(nil)
				tombstone.MetaSetMut("kafka_tombstone_message", flag)
				require.Empty(w, w.body(w.run(p, tombstone)))
			}
			require.ErrorContains(w, w.run(p, row("", nil)).GetError(), "kafka_tombstone_message")
		}
		require.Zero(w, w.requests.Load())
	})
}

func TestABadMessageIsFlaggedUnchangedAndAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.register("s", sr.TypeAvro, `"int"`)
		for _, test := range []struct {
			processor  *processor
			body, want string
		}{
			{w.encoder("subject: s"), `"text"`, "does not fit schema 1"},
			{w.encoder("subject: s, format: protobuf"), `1`, "its latest version is AVRO"},
			{w.encoder("subject: other"), `1`, "register a schema under it"},
			{w.encoder(`subject: '${! "" }'`), `1`, "came out as"},
			{w.encoder("subject: s, schema_metadata: schema"), `1`, "set schema_mode"},
			{w.decoder(""), `{"plain":"json"}`, "no registry serializer wrote it"},
			{w.decoder(""), "\x00\xff\xff\xff\xff", "no registry serializer wrote it"},
			{w.decoder(""), "\x00\x00\x00\x00\x09\x02", "schema 9: the registry does not have it"},
		} {
			failed := w.run(test.processor, row(test.body, nil))
			require.ErrorContains(w, failed.GetError(), test.want)
			failed.SetError(nil)
			require.Equal(w, test.body, w.body(failed))
		}
		batches, err := w.decoder("default_schema_id: 1").ProcessBatch(w.Context(), service.MessageBatch{row("\xff", nil), row("\x04", nil)})
		require.NoError(w, err)
		require.Error(w, batches[0][0].GetError())
		require.Equal(w, "2", w.body(batches[0][1]))
	})
}

func TestAvroCanBeDecodedIntoAnotherFormatsEncoder(t *testing.T) {
	inWorld(t, func(w *world) {
		record := w.run(w.encoder("subject: s, schema_metadata: schema"), row(`{"a":"1"}`, structure("a")))
		decoded := w.run(w.decoder("avro: {raw_unions: true, store_schema_metadata: found}"), record)
		record = w.run(w.encoder("subject: t, schema_metadata: found, format: protobuf"), decoded)
		require.Equal(w, "\x00\x00\x00\x00\x02\x00\x0a\x011", w.body(record))
	})
}
