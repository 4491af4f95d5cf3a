//go:build integration

package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestCreatesHappenOnceThroughLostAnswersAndKills(t *testing.T) {
	const records = 10_000
	for _, batchAPI := range []string{"batch_api=false", "batch_api=true"} {
		t.Run(batchAPI, func(t *testing.T) {
			t.Parallel()
			alerts := make([]*kgo.Record, records)
			for i := range alerts {
				alerts[i] = kgo.StringRecord(fmt.Sprintf(`{"short_description":"alert %d"}`, i))
			}
			instance := fake.New(fake.Options{CountersOnly: true})
			crashRun{
				instance: instance, output: "servicenow_table", settings: []string{"table=incident", batchAPI}, records: alerts,
				progress: func() int { return instance.Stats().Writes }, total: records,
			}.run(t)

			distinct := map[string]bool{}
			for _, row := range instance.Rows("incident") {
				distinct[row["short_description"]] = true
			}
			assert.Equal(t, records, instance.Count("incident"))
			assert.Equal(t, records, len(distinct))
		})
	}
}
