package migrate

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
)

var testOptions = Options{Today: time.Date(2026, 3, 4, 15, 0, 0, 0, time.UTC)}

// config is a connector's config. In changes, the value unset removes a key.
type config map[string]string

const unset = "\x00"

func sampleNames(t *testing.T) []string {
	entries, err := os.ReadDir("testdata")
	require.NoError(t, err)
	require.NotEmpty(t, entries)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func sampleBytes(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return data
}

func sample(t *testing.T, name string, changes config) config {
	in, err := readConfig(sampleBytes(t, name))
	require.NoError(t, err)
	c := config{}
	for _, s := range in.settings {
		c[s.key] = s.value
	}
	for key, value := range changes {
		if c[key] = value; value == unset {
			delete(c, key)
		}
	}
	return c
}

func (c config) json(t *testing.T) []byte {
	data, err := json.Marshal(c)
	require.NoError(t, err)
	return data
}

func (c config) migrate(t *testing.T) Result {
	done, err := Translate(c.json(t), testOptions)
	require.NoError(t, err)
	return done
}

// at returns the value at a dotted path of the pipeline as text, a list joined by commas, or unset.
func (r Result) at(t *testing.T, path string) string {
	var document yaml.Node
	require.NoError(t, yaml.Unmarshal([]byte(r.Pipeline), &document), r.Pipeline)
	n := document.Content[0]
	for step := range strings.SplitSeq(path, ".") {
		var next *yaml.Node
		for i, child := range n.Content {
			if n.Kind == yaml.SequenceNode && strconv.Itoa(i) == step {
				next = child
			} else if n.Kind == yaml.MappingNode && i%2 == 0 && child.Value == step {
				next = n.Content[i+1]
			}
		}
		if n = next; n == nil {
			return unset
		}
		if n.Alias != nil {
			n = n.Alias
		}
	}
	values := []string{n.Value}
	for _, item := range n.Content {
		values = append(values, item.Value)
	}
	return strings.TrimPrefix(strings.Join(values, ","), ",")
}

// fate returns mapped, dropped or FLAGGED, as the pipeline's closing comment has it, or "".
func (r Result) fate(key string) string {
	found := regexp.MustCompile(`(?m)^#   ` + regexp.QuoteMeta(key) + ` +(mapped|dropped|FLAGGED)(?: to|:) \S`).FindStringSubmatch(r.Pipeline)
	if found == nil {
		return ""
	}
	return found[1]
}
