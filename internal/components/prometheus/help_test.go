package prometheus

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryDocumentedMetricHasAHelpText(t *testing.T) {
	tables := regexp.MustCompile(`(?m)^\| (?:Metric|Name) \|.*\n(?:\|.*\n)+`)
	firstName := regexp.MustCompile("(?m)^\\| `(\\w+)`")
	for _, page := range []string{"attachments", "operations", "writing", "hermes", "status", "streams"} {
		text, err := os.ReadFile("../../../docs/" + page + ".md")
		require.NoError(t, err)
		found := tables.FindAllString(string(text), -1)
		require.NotEmpty(t, found, page)
		for _, table := range found {
			for _, row := range firstName.FindAllStringSubmatch(table, -1) {
				assert.NotEmpty(t, helpTexts[row[1]], "add %s to helpTexts", row[1])
			}
		}
	}
}
