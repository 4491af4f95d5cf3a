package kafka

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestADestinationThatIsDeletedOrMadeAgainDrawsOneWarning(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings, warning string
		madeByHand, idle  bool
	}{
		"made again":            {settings: "topic: out", warning: "Topic out was deleted and made again", madeByHand: true},
		"made again by a write": {settings: "topic: out, create_topics: {enabled: true, partitions: 1}", warning: "Topic out was deleted"},
		"deleted while idle":    {settings: "topic: out, create_topics: {enabled: true, partitions: 1}", warning: "Topic out was deleted, so", idle: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := harness.FakeKafka(t, kfake.SeedTopics(1, "out"))
			// The output looks the topic up just after its first write.
			var written, lookedUp atomic.Bool
			b.Cluster.Control(func(r kmsg.Request) (kmsg.Response, error, bool) {
				switch r := r.(type) {
				case *kmsg.ProduceRequest:
					written.Store(true)
				case *kmsg.MetadataRequest:
					if written.Load() && len(r.Topics) == 1 && !r.AllowAutoTopicCreation {
						lookedUp.Store(true)
					}
				}
				return nil, nil, false
			})
			s := run(t, "", component(b, "%s", c.settings), nil)
			admin := b.Admin(t)
			require.NoError(t, s.send(t.Context(), service.MessageBatch{keyed("k", "before")}))
			harness.Eventually(t, "the look-up", lookedUp.Load)

			_, err := admin.DeleteTopic(t.Context(), "out")
			require.NoError(t, err)
			if c.madeByHand {
				b.CreateTopic(t, "out", 1)
			}
			if c.idle {
				s.waitForLog(c.warning)
			}
			require.NoError(t, s.send(t.Context(), service.MessageBatch{keyed("k", "after")}))
			s.waitForLog(c.warning)
			assert.Equal(t, []string{"after"}, values(b.ReadAll(t, "out")))
			s.stop()
			assert.Equal(t, 1, strings.Count(s.log.String(), "snconnect resend"))
		})
	}
}
