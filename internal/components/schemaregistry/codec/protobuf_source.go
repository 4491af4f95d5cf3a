package codec

import (
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// mapEntryOption marks a map that is spelt out as a list of entries. Compilers refuse it in a source file, but
// Confluent's registry has printed maps that way.
const mapEntryOption = "map_entry"

// parseProtobuf reads a schema as registries hand it back: as text, or as the descriptor in base64 that some clients register.
func parseProtobuf(name, text string) (*descriptorpb.FileDescriptorProto, error) {
	file := new(descriptorpb.FileDescriptorProto)
	if serialized, err := base64.StdEncoding.DecodeString(text); err == nil && proto.Unmarshal(serialized, file) == nil {
		file.Name = &name
		addJSONNames(file.GetMessageType())
		return file, nil
	}
	tree, err := parser.Parse(name, strings.NewReader(text), reporter.NewHandler(nil))
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, true, reporter.NewHandler(reporter.NewReporter(func(problem reporter.ErrorWithPos) error {
		// The compiler has no sentinel or type for this problem.
		if strings.Contains(problem.Error(), mapEntryOption+" option should not be set") {
			return nil
		}
		return problem
	}, nil)))
	// ErrInvalidSource stands for the problems that were let pass.
	if err != nil && !errors.Is(err, reporter.ErrInvalidSource) {
		return nil, err
	}
	file = parsed.FileDescriptorProto()
	restoreMaps(file.GetMessageType())
	return file, dropCustomOptions(file)
}

// restoreMaps leaves an entry that is not named for its field a plain message, which is the same on the wire.
func restoreMaps(messages []*descriptorpb.DescriptorProto) {
	marksEntry := func(option *descriptorpb.UninterpretedOption) bool {
		return option.GetName()[0].GetNamePart() == mapEntryOption && option.GetIdentifierValue() == "true"
	}
	for _, message := range messages {
		for _, nested := range message.GetNestedType() {
			at := slices.IndexFunc(nested.GetOptions().GetUninterpretedOption(), marksEntry)
			if at < 0 {
				continue
			}
			nested.Options.UninterpretedOption = slices.Delete(nested.Options.UninterpretedOption, at, at+1)
			nested.Options.MapEntry = new(slices.ContainsFunc(message.GetField(), func(field *descriptorpb.FieldDescriptorProto) bool {
				return camelCase("_"+field.GetName())+"Entry" == nested.GetName()
			}))
		}
		restoreMaps(message.GetNestedType())
	}
}

// dropCustomOptions removes what has no bearing on records, and which a registry's normalizing can make invalid.
func dropCustomOptions(file *descriptorpb.FileDescriptorProto) error {
	return protorange.Range(file.ProtoReflect(), func(path protopath.Values) error {
		last := path.Index(-1)
		options, isList := last.Value.Interface().(protoreflect.List)
		if !isList || last.Step.FieldDescriptor().Name() != "uninterpreted_option" {
			return nil
		}
		kept := 0
		for i := range options.Len() {
			if option := options.Get(i).Message().Interface().(*descriptorpb.UninterpretedOption); !option.GetName()[0].GetIsExtension() {
				options.Set(kept, options.Get(i))
				kept++
			}
		}
		options.Truncate(kept)
		return nil
	})
}

// addJSONNames writes out the default names, which generated code omits and the compiler would take for empty ones.
func addJSONNames(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		for _, field := range message.GetField() {
			if field.JsonName == nil {
				field.JsonName = new(camelCase(field.GetName()))
			}
		}
		addJSONNames(message.GetNestedType())
	}
}

var wordStart = regexp.MustCompile(`_+.?`)

func camelCase(name string) string {
	return wordStart.ReplaceAllStringFunc(name, func(start string) string { return strings.ToUpper(strings.TrimLeft(start, "_")) })
}
