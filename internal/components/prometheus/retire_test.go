package prometheus

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// seriesIn lists each series as its name and its labels' values.
func seriesIn(t *testing.T, e *exporter) (all []string) {
	families, err := e.registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, series := range family.Metric {
			words := []string{family.GetName()}
			for _, label := range series.Label {
				words = append(words, label.GetValue())
			}
			all = append(all, strings.Join(words, " "))
		}
	}
	return all
}

func TestRetireKeepsWhatAReloadStillReportsOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := exporterFrom(t, `{}`)
		defer func() { require.NoError(t, e.Close(t.Context())) }()
		for _, table := range []string{"kept", "removed"} {
			e.NewGaugeCtor("lag", "path", "table")("root.input", table).Set(1)
			e.NewGaugeCtor("unset", "path", "table")("root.input", table).Set(1)
			e.NewCounterCtor("rows", "path", "table")("root.input", table).Incr(1)
		}
		e.NewTimerCtor("latency", "path")("root.pipeline.processors.0").Timing(1)
		e.NewGaugeCtor("held", "path")("root.output_resources").Set(1)
		e.NewGaugeCtor("held", "path", "stream")("root.output", "other").Set(1)
		e.NewCounterCtor("mapped")().Incr(1)

		time.Sleep(time.Second)
		reloaded := time.Now()
		e.NewGaugeCtor("lag", "path", "table")("root.input", "kept").Set(2)
		Retire("", reloaded)
		assert.ElementsMatch(t, []string{
			"lag root.input kept", "rows root.input kept", "held root.output_resources", "held root.output other", "mapped",
		}, seriesIn(t, e))

		Retire("other", time.Now())
		assert.NotContains(t, seriesIn(t, e), "held root.output other")
	})
}
