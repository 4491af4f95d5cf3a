package harness

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// kcatFormat prints lengths first, -1 for null, so that binary keys and values survive. kcat's JSON does not keep them.
const kcatFormat = `%p %o %T %K %S\n%k%s`

// Kcat runs kcat, a client that shares no code with ours, against the broker and returns its standard output.
// TLS and SASL go in args, as "-X", "name=value".
func (b Broker) Kcat(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	program, err := exec.LookPath("kcat")
	require.NoError(t, err, "this test needs kcat; install it from your system's packages")
	return MustRun(t, Command{Program: program, Args: append([]string{"-b", b.Seeds()}, args...), Stdin: stdin})
}

// KcatProduce writes one record for each line, which is "key<TAB>value". An empty value is a tombstone.
func (b Broker) KcatProduce(t testing.TB, topic string, lines []string, args ...string) {
	t.Helper()
	b.Kcat(t, strings.Join(lines, "\n")+"\n", slices.Concat([]string{"-P", "-t", topic, "-K", "\t", "-Z"}, args)...)
}

// KcatReadAll is ReadAll through kcat, byte for byte but without headers, which kcat cannot print unambiguously.
func (b Broker) KcatReadAll(t testing.TB, topic string, args ...string) []*kgo.Record {
	t.Helper()
	args = slices.Concat([]string{"-C", "-t", topic, "-o", "beginning", "-e", "-q", "-f", kcatFormat}, args)
	out := bufio.NewReader(strings.NewReader(b.Kcat(t, "", args...)))
	var records []*kgo.Record
	for {
		if _, err := out.Peek(1); err != nil {
			return records
		}
		record := &kgo.Record{Topic: topic}
		var millis int64
		var keyLen, valueLen int
		_, err := fmt.Fscanln(out, &record.Partition, &record.Offset, &millis, &keyLen, &valueLen)
		require.NoError(t, err, "parsing kcat's output")
		record.Timestamp, record.Key, record.Value = time.UnixMilli(millis), readSized(t, out, keyLen), readSized(t, out, valueLen)
		records = append(records, record)
	}
}

func readSized(t testing.TB, r io.Reader, size int) []byte {
	t.Helper()
	if size < 0 {
		return nil
	}
	data := make([]byte, size)
	_, err := io.ReadFull(r, data)
	require.NoError(t, err, "parsing kcat's output")
	return data
}
