package pipeline

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	_ "github.com/snconnect/snconnect/output"
)

func TestStepThatRemembersIsFoundAtAnyDepth(t *testing.T) {
	const (
		writer = "output: {servicenow_table: {}}\n"
		dedupe = "processors: [dedupe: {cache: c, key: k}]"
	)
	for document, want := range map[string]string{
		writer + "input: {kafka_franz: {}, " + dedupe + "}":                                    "dedupe",
		writer + "pipeline: {processors: [branch: {" + dedupe + "}]}":                          "dedupe",
		writer + "pipeline: {processors: [switch: [{" + dedupe + "}]]}":                        "dedupe",
		writer + "pipeline: {processors: [workflow: {branches: {a.b: {" + dedupe + "}}}]}":     "dedupe",
		writer + "processor_resources: [{label: once, cache: {operator: add}}]":                "cache (once)",
		writer + "pipeline: {processors: [cache: {operator: set}]}":                            "cache",
		"output: {servicenow_table: {}, " + dedupe + "}":                                       "dedupe",
		"output: {broker: {outputs: [servicenow_table: {}], batching: {" + dedupe + "}}}":      "dedupe",
		"output: {broker: {outputs: [servicenow_table: {}, cache: {target: c}]}}":              "cache",
		writer + "pipeline: {processors: [cache: {operator: get}, cache: {operator: exists}]}": "",
		"output: {drop: {}, " + dedupe + "}":                                                   "",
	} {
		var root yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte(document), &root))
		step, err := (&File{root: root.Content[0]}).Remembering()
		require.NoError(t, err, document)
		assert.Equal(t, want == "", step == "", document)
		assert.Contains(t, step, want, document)
	}
}
