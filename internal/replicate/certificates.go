package replicate

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/userfile"
)

// certificateFiles are the stores, PEM files and password files that its components read once, when they are built. Those
// under sasl are not among them, being read for each connection.
func (r *Replication) certificateFiles() []string {
	return r.filesUnder("keystore", "truststore", "tls")
}

// neededFiles are those without which it cannot be built.
func (r *Replication) neededFiles() []string {
	return append(r.certificateFiles(), r.filesUnder("sasl")...)
}

func (r *Replication) filesUnder(blocks ...string) (paths []string) {
	for _, end := range []pipeline.Value{r.input, r.output} {
		for _, block := range blocks {
			paths = append(paths, filesIn(end.Field(block))...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func filesIn(block pipeline.Value) (paths []string) {
	for name, value := range block.Fields() {
		if namesFile := strings.HasSuffix(name.Text(), "path") || strings.HasSuffix(name.Text(), "_file"); namesFile && value.Text() != "" {
			paths = append(paths, value.Text())
		}
		paths = append(paths, filesIn(value)...)
	}
	for _, item := range block.Items() {
		paths = append(paths, filesIn(item)...)
	}
	return paths
}

// contentSums reads each file once. Going by content notices a rename and a swapped link, and ignores a touch.
type contentSums map[string]string

// of changes when one of the files does, or comes or goes.
func (sums contentSums) of(paths []string) (all string) {
	for _, path := range paths {
		if sums[path] == "" {
			sums[path] = sumOf(userfile.Read(path, maxFileBytes))
		}
		all += sums[path]
	}
	return all
}

func sumOf(data []byte, readErr error) string {
	return fmt.Sprintf("%x %v\n", sha256.Sum256(data), readErr)
}
