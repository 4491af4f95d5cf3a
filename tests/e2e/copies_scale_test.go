package e2e

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/tests/harness"
)

// The usual size is just enough to need the temporary file. TEST_VERIFY_RECORDS raises it, to measure memory on Linux.
func TestVerifyComparesMoreRecordsThanItSortsInMemory(t *testing.T) {
	asked, _ := strconv.Atoi(os.Getenv("TEST_VERIFY_RECORDS"))
	total := max(asked, 40_000)
	r := newCopiesRig(t, copiesFrom)
	r.createOnHermes()
	r.createOnKafka()
	for _, cluster := range []int{0, 1} {
		broker, topic := r.place(cluster)
		client := broker.Client(t,
			kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(1_000_000))
		for n := range total {
			record := copiesRecord(fmt.Sprintf("INC%07d", n), fmt.Sprintf("%0100d", n), time.Duration(total-n)*time.Millisecond)
			if record.Partition = int32(n % hermesPartitions); cluster == 1 || n != 1234 {
				client.Produce(t.Context(), record, nil)
			}
		}
		require.NoError(t, client.Flush(t.Context()))
	}
	r.commit(1)

	scratch := t.TempDir()
	r.env["TMPDIR"] = scratch
	process, peak := harness.Start(t, harness.Command{Args: []string{"verify", r.path}, Env: r.env}), 0
	for ; process.Running(); time.Sleep(20 * time.Millisecond) {
		peak = max(peak, verifyPeakKB(process.PID()))
	}
	t.Logf("%d records: peak %d MB, CPU %v", total, peak*1024/1e6, process.CPUTime())
	assert.Contains(t, process.Stdout(), humanize.Comma(int64(total-1))+" copied, 1 missing")
	assert.Regexp(t, `partition 2, offset 308, .*, key "INC0001234"`, process.Stdout())
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}
