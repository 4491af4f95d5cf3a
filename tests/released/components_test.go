package released

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/require"

	// Only the engine's components and our public ones are registered in this process.
	_ "github.com/redpanda-data/benthos/v4/public/components/io"
	_ "github.com/redpanda-data/benthos/v4/public/components/pure"
	_ "github.com/redpanda-data/benthos/v4/public/components/pure/extended"

	_ "github.com/snconnect/snconnect/input"
	_ "github.com/snconnect/snconnect/output"
	"github.com/snconnect/snconnect/tests/harness"
)

// schema is what `list --format json-full` prints.
type schema struct {
	Config                                                 []field
	Inputs, Outputs, Processors, Caches, Metrics, Scanners []component
}

type component struct {
	Name, Type string
	Config     field
}

type field struct {
	Name, Type, Kind string
	Default          json.RawMessage
	Options          []string
	AnnotatedOptions [][2]string `json:"annotated_options"`
	Optional         bool        `json:"is_optional"`
	Secret           bool        `json:"is_secret"`
	Interpolated     bool
	Children         []field
}

func parseSchema(t *testing.T, text string) (s schema) {
	require.NoError(t, json.Unmarshal([]byte(text), &s))
	return s
}

func (s schema) components() []component {
	return slices.Concat(s.Inputs, s.Outputs, s.Processors, s.Caches, s.Metrics, s.Scanners)
}

func (c component) String() string { return c.Type + " " + c.Name }

func (c component) inBundle() bool { return strings.HasPrefix(c.Name, "servicenow_") }

func (f facts) addFields(prefix string, fields []field) {
	for _, field := range fields {
		path := prefix + field.Name
		f.add(path, "%s", strings.TrimSuffix(field.Type+" "+field.Kind, " scalar"))
		if field.Default != nil {
			f.add(path, "default %s", field.Default)
		}
		for _, option := range field.Options {
			f.add(path, "option %s", option)
		}
		for _, option := range field.AnnotatedOptions {
			f.add(path, "option %s", option[0])
		}
		for property, has := range map[string]bool{
			"optional": field.Optional && field.Default == nil, "secret": field.Secret, "interpolated": field.Interpolated,
		} {
			if has {
				f.add(path, "%s", property)
			}
		}
		f.addFields(path+".", field.Children)
	}
}

func TestComponents(t *testing.T) {
	t.Parallel()
	observeKept(t, "components.txt", observeComponents)
}

func observeComponents(t *testing.T, today facts) {
	binary := parseSchema(t, snconnect(t, harness.Env{"SNCONNECT_HTTP_ADDRESS": ""}, "list", "--format", "json-full"))
	encoded, err := service.GlobalEnvironment().FullConfigSchema("", "").MarshalJSONV0()
	require.NoError(t, err)
	library := parseSchema(t, string(encoded))

	engine := map[string]bool{}
	for _, c := range library.components() {
		if c.inBundle() {
			today.add(c.String(), "in the public packages")
		} else {
			engine[c.String()] = true
		}
	}
	for _, c := range binary.components() {
		today.add(c.String(), "in the binary")
		if !engine[c.String()] {
			today.addFields(c.String()+" ", c.Config.Children)
		}
	}

	ours, theirs := facts{}, facts{}
	ours.addFields("engine ", binary.Config)
	theirs.addFields("engine ", library.Config)
	for fact := range ours {
		if !theirs[fact] {
			today[fact] = true
		}
	}
}
