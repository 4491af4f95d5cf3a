package codec

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

const (
	rootFile = "subject.proto"
	// maxMessagePath bounds the list of indexes that names a record's message type.
	maxMessagePath = 32
)

// builtInImports are what Kafka Connect's converter imports without a reference, because registries know them.
//
//go:embed imports
var builtInImports embed.FS

type protobufCodec struct {
	file    linker.File
	reader  protojson.UnmarshalOptions
	printer protojson.MarshalOptions
}

func compileProtobuf(source Source, printer protojson.MarshalOptions) (*protobufCodec, error) {
	texts := map[string]string{rootFile: source.Text}
	for _, reference := range source.References {
		texts[reference.Name] = reference.Text
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(
		func(name string) (protocompile.SearchResult, error) {
			if text, found := texts[name]; found {
				file, err := parseProtobuf(name, text)
				return protocompile.SearchResult{Proto: file}, err
			}
			if text, err := builtInImports.ReadFile("imports/" + name); err == nil {
				return protocompile.SearchResult{Source: bytes.NewReader(text)}, nil
			}
			return protocompile.SearchResult{}, fmt.Errorf("%s is not among the schema's references in the registry", name)
		}))}
	files, err := compiler.Compile(context.Background(), rootFile)
	if err != nil {
		return nil, err
	}
	if files[0].Messages().Len() == 0 {
		return nil, errors.New("the schema declares no message")
	}
	types := linker.ResolverFromFile(files[0])
	printer.Resolver = types
	return &protobufCodec{file: files[0], reader: protojson.UnmarshalOptions{Resolver: types}, printer: printer}, nil
}

// Encode uses the first of the file's messages that the body fits.
func (c *protobufCodec) Encode(dst, body []byte) ([]byte, error) {
	var failure error
	for i := range c.file.Messages().Len() {
		message := dynamicpb.NewMessage(c.file.Messages().Get(i))
		if err := c.read(body, message); err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		// The library writes the message's index only together with an id, which is the caller's to write.
		header, _ := new(sr.ConfluentHeader).AppendEncode(nil, 0, []int{i})
		_, index, _ := new(sr.ConfluentHeader).DecodeID(header)
		return proto.MarshalOptions{Deterministic: true}.MarshalAppend(append(dst, index...), message)
	}
	return nil, failure
}

func (c *protobufCodec) read(body []byte, into proto.Message) error {
	if c.reader.Unmarshal(body, into) == nil {
		return nil
	}
	// protojson refuses half an emoji, which a column's length limit leaves behind. Rewriting makes that U+FFFD.
	value, err := parseJSON(body)
	if err != nil {
		return err
	}
	if body, err = marshalJSON(value); err != nil {
		return err
	}
	return c.reader.Unmarshal(body, into)
}

func (c *protobufCodec) Decode(record []byte) ([]byte, error) {
	path, record, err := new(sr.ConfluentHeader).DecodeIndex(record, maxMessagePath)
	if err != nil {
		return nil, errors.New("the index of a message type does not follow the schema id")
	}
	var descriptor protoreflect.MessageDescriptor
	messages := c.file.Messages()
	for _, index := range path {
		if index < 0 || index >= messages.Len() {
			return nil, fmt.Errorf("the schema has no message at index %v", path)
		}
		descriptor = messages.Get(index)
		messages = descriptor.Messages()
	}
	message := dynamicpb.NewMessage(descriptor)
	if err := proto.Unmarshal(record, message); err != nil {
		return nil, err
	}
	printed, err := c.printer.Marshal(message)
	if err != nil {
		return nil, err
	}
	// protojson varies its spacing on purpose, and equal records should give equal bytes.
	var compact bytes.Buffer
	err = json.Compact(&compact, printed)
	return compact.Bytes(), err
}
