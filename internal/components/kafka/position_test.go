package kafka

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestLatestDoesNotSkipWhatArrivesWhileTheGroupForms(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in"))
	b.Produce(t, "in", numbered(0, 0, 3)...)
	forming := b.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.JoinGroup}, Err: kerr.CoordinatorLoadInProgress, Count: -1})
	s := run(t, component(b, "topics: [in], consumer_group: g, start_offset: latest, %s", quick), "", nil)
	harness.Eventually(t, "an attempt to join", func() bool { return forming.Hits() > 0 })
	b.Produce(t, "in", numbered(0, 3, 5)...)
	forming.Remove()
	harness.Eventually(t, "the commit", func() bool { return committed(t, b, "g", "in", 0) == 5 })
	assert.Equal(t, []string{"3", "4"}, bodies(s.waitFor(0)))
}
