package schemaregistry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/redpanda-data/benthos/v4/public/schema"
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/snconnect/snconnect/internal/components/schemaregistry/codec"
)

type encoder struct {
	subject       *service.InterpolatedString
	refreshPeriod time.Duration
	metadataKey   string
	format        string // empty when unset
	normalize     bool
	options       codec.Options

	registry *registry
	schemas  *schemaCache[structureKey]
	// byIdentity spares comparing a large structure for every message: inputs attach the same map until it changes.
	byIdentity *schemaCache[identityKey]
}

type structureKey struct {
	subject   string
	structure string // as JSON; empty stands for the subject's latest version
}

type identityKey struct {
	subject string
	address uintptr
}

func (e *encoder) encode(ctx context.Context, message *service.Message, body []byte) error {
	subject, err := e.subject.TryString(message)
	if err != nil {
		return fmt.Errorf("subject: %w", err)
	}
	// The client refuses these itself, which would look like an outage.
	if subject == "" || subject == "." || subject == ".." {
		return fmt.Errorf("the subject came out as %q", subject)
	}
	var found cachedSchema
	if e.metadataKey == "" {
		found = e.schemas.get(ctx, structureKey{subject: subject}, func(known cachedSchema) cachedSchema {
			return e.loadLatest(ctx, subject, known)
		})
	} else {
		found = e.describedBy(ctx, subject, message)
	}
	if found.err != nil {
		return fmt.Errorf("subject %s: %w", subject, found.err)
	}
	record, _ := new(sr.ConfluentHeader).AppendEncode(make([]byte, 0, len(body)/2), found.id, nil)
	if record, err = found.codec.Encode(record, body); err != nil {
		return fmt.Errorf("the message does not fit schema %d of subject %s: %w", found.id, subject, err)
	}
	message.SetBytes(record)
	return nil
}

func (e *encoder) loadLatest(ctx context.Context, subject string, known cachedSchema) cachedSchema {
	loaded := cachedSchema{expires: time.Now().Add(e.refreshPeriod)}
	var source codec.Source
	request := func() (err error) {
		loaded.id, source, err = e.registry.latest(ctx, subject)
		return err
	}
	if known.codec == nil {
		if err := e.registry.hold(ctx, "read subject "+subject, request); err != nil {
			return failedSchema(fmt.Errorf("%w; register a schema under it, or set schema_metadata", err))
		}
	} else if err := request(); err != nil {
		e.registry.log.Warnf("Cannot look for a newer version of subject %s, so schema %d stays in use: %v", subject, known.id, err)
		known.expires = loaded.expires
		return known
	}
	if e.format != "" && formats[e.format] != source.Type {
		return failedSchema(fmt.Errorf("its latest version is %v, but format is %s", source.Type, e.format))
	}
	var err error
	if loaded.codec, err = codec.Compile(source, e.options); err != nil {
		return failedSchema(fmt.Errorf("schema %d is not valid: %w", loaded.id, err))
	}
	return loaded
}

func (e *encoder) describedBy(ctx context.Context, subject string, message *service.Message) cachedSchema {
	byText := func(text string) cachedSchema {
		return e.schemas.get(ctx, structureKey{subject, text}, func(cachedSchema) cachedSchema { return e.register(ctx, subject, text) })
	}
	metadata, present := message.MetaGetMut(e.metadataKey)
	if text, ok := metadata.(string); ok && present {
		return byText(text) // It came through a Kafka header.
	}
	structure, ok := metadata.(map[string]any)
	if !ok {
		return failedSchema(fmt.Errorf("the message has no schema in its metadata %q; on a servicenow_table input, set schema_mode", e.metadataKey))
	}
	key := identityKey{subject, reflect.ValueOf(structure).Pointer()}
	if found, fresh := e.byIdentity.peek(key); fresh {
		return found
	}
	text, err := json.Marshal(structure)
	if err != nil {
		return failedSchema(err)
	}
	found := byText(string(text))
	found.structure = structure
	e.byIdentity.entries.Add(key, found)
	return found
}

func (e *encoder) register(ctx context.Context, subject, structure string) cachedSchema {
	var generic any
	var common schema.Common
	err := json.Unmarshal([]byte(structure), &generic)
	if err == nil {
		common, err = schema.ParseFromAny(generic)
	}
	if err != nil {
		return failedSchema(fmt.Errorf("the metadata %q is not a common schema: %w", e.metadataKey, err))
	}

	source := codec.Source{Type: sr.TypeAvro}
	if e.format != "" {
		source.Type = formats[e.format]
	}
	var registered cachedSchema
	// One attempt covers reading and registering, so that a late one builds on the version that is latest by then.
	err = e.registry.hold(ctx, "register a schema under subject "+subject, func() error {
		latest, err := e.latestToFollow(ctx, subject, source.Type)
		if err != nil {
			return err
		}
		if source.Text, err = codec.Generate(source.Type, common, latest, e.options); err != nil {
			return unusableError{err}
		}
		if registered.codec, err = codec.Compile(source, e.options); err != nil {
			return unusableError{err}
		}
		registered.id, err = e.registry.register(ctx, subject, source, e.normalize)
		return err
	})
	if err != nil {
		return failedSchema(err)
	}
	e.registry.log.Infof("Encoding subject %s with schema %d", subject, registered.id)
	return registered
}

func (e *encoder) latestToFollow(ctx context.Context, subject string, format sr.SchemaType) (*codec.Source, error) {
	if format == sr.TypeAvro {
		return nil, nil
	}
	_, latest, err := e.registry.latest(ctx, subject)
	if errors.Is(err, errNotFound) {
		return nil, nil
	}
	return &latest, err
}
