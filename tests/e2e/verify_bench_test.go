package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

// BenchmarkVerifyMillionRows reports the command's peak resident memory. It needs Linux.
func BenchmarkVerifyMillionRows(b *testing.B) {
	const rows = 1_000_000
	instance := fake.New(fake.Options{Bare: true, CountersOnly: true, Settings: fake.Settings{NoGzip: true}})
	instance.Define(fake.Table{Name: "u_rows"})
	instance.Seed("u_rows", fake.Seeding{Rows: rows})
	server := instance.Serve()
	defer server.Close()

	broker := harness.FakeKafka(b)
	broker.CreateTopic(b, "servicenow.u_rows", 4)
	producer := broker.Client(b, kgo.DefaultProduceTopic("servicenow.u_rows"), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)))
	for _, row := range instance.Visible("u_rows", "") {
		value := fmt.Appendf(nil, `{"sys_id":%q,"description":%q}`, row.ID(), strings.Repeat(row.ID(), 30))
		producer.Produce(b.Context(), &kgo.Record{Key: []byte(row.ID()), Value: value, Headers: []kgo.RecordHeader{
			{Key: "operation", Value: []byte("read")},
			{Key: "servicenow_sys_id", Value: []byte(row.ID())},
			{Key: "servicenow_updated_on", Value: []byte(row.Get("sys_updated_on"))},
			{Key: "servicenow_mod_count", Value: []byte(row.Get("sys_mod_count"))},
		}}, nil)
	}
	require.NoError(b, producer.Flush(b.Context()))

	measure := func(want string) func(*testing.B) {
		return func(b *testing.B) {
			peak := 0
			for b.Loop() {
				process := harness.Start(b, harness.Command{
					Args: []string{"verify", harness.RepoPath(b, "config", "servicenow-to-kafka.yaml"), "--wait", "0s"},
					Env: harness.Env{
						"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password,
						"SERVICENOW_TABLE": "u_rows", "KAFKA_BROKERS": broker.Seeds(),
					},
				})
				for ; process.Running(); time.Sleep(20 * time.Millisecond) {
					peak = max(peak, verifyPeakKB(process.PID()))
				}
				require.Contains(b, process.Stdout(), want)
			}
			require.Positive(b, peak)
			b.ReportMetric(float64(peak)*1024/1e6, "peak-MB")
		}
	}
	b.Run("equal", measure("1,000,000 equal"))
	instance.BulkUpdate("u_rows", rows, nil, fake.At(time.Now().Add(-time.Hour)))
	b.Run("all stale", measure("1,000,000 stale"))
}

var verifyHighWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+)`)

func verifyPeakKB(pid int) (kb int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if match := verifyHighWaterMark.FindSubmatch(status); match != nil {
		kb, _ = strconv.Atoi(string(match[1]))
	}
	return kb
}
