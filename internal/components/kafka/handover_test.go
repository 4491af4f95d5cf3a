package kafka

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/tests/harness"
)

const member = "topics: [in], consumer_group: g, on_handover: give_back, " + quick

func seeded(t *testing.T, records ...*kgo.Record) harness.FakeBroker {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in"))
	b.Produce(t, "in", records...)
	return b
}

// holder runs an output that holds its batch until that is recalled, and then answers for each message by its body.
func holder(t *testing.T, b harness.FakeBroker, answer func(body string, claim *kafka.Claim) error) *stream {
	var holding atomic.Bool
	s := run(t, component(b, member), "", func(batch service.MessageBatch) error {
		holding.Store(true)
		<-kafkaio.Claim(batch[0]).Recalled().Done()
		var failed *service.BatchError
		for i, body := range bodies(batch) {
			if err := answer(body, kafkaio.Claim(batch[i])); err != nil {
				failed = service.NewBatchError(batch, err).Failed(i, err)
			}
		}
		if failed == nil {
			return nil
		}
		return failed
	})
	harness.Eventually(t, "a batch", holding.Load)
	return s
}

// byScript answers as the letter at the message's number says.
func byScript(script string) func(string, *kafka.Claim) error {
	return func(body string, claim *kafka.Claim) error {
		switch script[body[0]-'0'] {
		case 'w': // written
			claim.Finish()
		case 'b': // given back
			claim.GiveBack("of " + body)
		case 'h': // half written
			claim.Finish()
			claim.GiveBack("")
		case 'n': // nacked
			claim.Finish()
			return errors.New("no")
		}
		return nil
	}
}

// successor returns what the next start is given, up to a record that marks the end.
func successor(t *testing.T, b harness.FakeBroker) (given []string) {
	b.Produce(t, "in", &kgo.Record{Value: []byte("end")})
	var ended atomic.Bool
	s := run(t, component(b, member), "", func(batch service.MessageBatch) error {
		for i, body := range bodies(batch) {
			if note := kafkaio.Claim(batch[i]).Note(); note != "" {
				body += " with a note " + note
			}
			given = append(given, body)
		}
		ended.Store(slices.Contains(given, "end"))
		return nil
	})
	harness.Eventually(t, "the end", ended.Load)
	s.stop()
	return given[:len(given)-1]
}

func TestNextOwnerGetsWhatIsOpen(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		want   []string
	}{
		"what was given back":                  {"wbwbw", []string{"1 with a note of 1", "3 with a note of 3"}},
		"what no output has seen":              {"wbw-w", []string{"1 with a note of 1", "3"}},
		"all that follows a half written one":  {"wwhww", []string{"2", "3", "4"}},
		"a nacked one and the rest of its key": {"nwwbw", []string{"0", "2", "3 with a note of 3", "4"}},
		"the same when none is given back":     {"nwwww", []string{"0", "2", "4"}},
		"nothing when all is written":          {"ww-ww", []string{}},
	} {
		t.Run(name, func(t *testing.T) {
			records := numbered(0, 0, 5)
			for i, r := range records {
				r.Key = []byte{byte(i % 2)}
			}
			b := seeded(t, records...)
			holder(t, b, byScript(c.script)).stop()
			assert.Equal(t, c.want, successor(t, b))
			assert.EqualValues(t, 6, committed(t, b, "g", "in", 0))
		})
	}
}

func TestBrokerThatRefusesTheMetadataStillGetsTheOffset(t *testing.T) {
	b := seeded(t, numbered(0, 0, 4)...)
	s := holder(t, b, byScript("wbwb"))
	harness.Eventually(t, "the first commit", func() bool { return committed(t, b, "g", "in", 0) == 0 })
	b.Cluster.ControlKey(kmsg.OffsetCommit.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		req := r.(*kmsg.OffsetCommitRequest)
		if notes := req.Topics[0].Partitions[0].Metadata; notes == nil || *notes == "" || *notes == req.MemberID {
			return nil, nil, false
		}
		b.Cluster.KeepControl()
		resp := r.ResponseKind().(*kmsg.OffsetCommitResponse)
		for _, topic := range req.Topics {
			refused := []kmsg.OffsetCommitResponseTopicPartition{{ErrorCode: kerr.OffsetMetadataTooLarge.Code}}
			resp.Topics = append(resp.Topics, kmsg.OffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: refused})
		}
		return resp, nil, true
	})
	s.stop()
	s.waitForLog("offset.metadata.max.bytes")
	assert.Equal(t, []string{"1", "2", "3"}, successor(t, b))
}

func TestStopCommitsInTheMiddleOfARebalance(t *testing.T) {
	b := seeded(t, numbered(0, 0, 4)...)
	s := holder(t, b, byScript("wbwb"))
	group, err := b.Admin(t).DescribeGroups(t.Context(), "g")
	require.NoError(t, err)
	var waiting atomic.Bool
	b.Cluster.ControlKey(kmsg.JoinGroup.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		if r.(*kmsg.JoinGroupRequest).MemberID == group["g"].Members[0].MemberID {
			waiting.Store(true)
			b.Cluster.SleepControl(func() { <-t.Context().Done() })
		}
		return nil, nil, false
	})
	b.Client(t, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("in"), kgo.DisableAutoCommit(), kgo.WithContext(t.Context()))
	harness.Eventually(t, "the rebalance", waiting.Load)
	s.stop()
	assert.EqualValues(t, 1, committed(t, b, "g", "in", 0))
}

func TestRecordsAreNotOwnedWhileTheGroupIsSilent(t *testing.T) {
	b := seeded(t, numbered(0, 0, 1)...)
	var silent, gaveBack atomic.Bool
	b.Cluster.ControlKey(kmsg.Heartbeat.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if silent.Load() {
			b.Cluster.SleepControl(func() {
				harness.Eventually(t, "the silence to end", func() bool { return !silent.Load() })
			})
		}
		return nil, nil, false
	})
	s := run(t, component(b, member+", rebalance_timeout: 9s"), "", func(batch service.MessageBatch) error {
		claim := kafkaio.Claim(batch[0])
		if first := !gaveBack.Swap(true); first {
			assert.True(t, claim.Owned())
			silent.Store(true)
			harness.Eventually(t, "the lease to run out", func() bool { return !claim.Owned() })
			assert.Error(t, claim.Recalled().Err())
			claim.GiveBack("")
		} else {
			assert.True(t, claim.Owned())
		}
		return nil
	})
	s.waitForLog("has not confirmed for 6s that this process is a member")
	silent.Store(false)
	assert.Equal(t, []string{"0", "0"}, bodies(s.waitFor(2)))
}

// The heartbeat is slow, so that a refused commit is what tells the client. It then rejoins without saying what it has lost.
func TestEvictedMemberGoesOnFromItsSuccessorsOffset(t *testing.T) {
	b := seeded(t, numbered(0, 0, 6)...)
	var began, wentOn atomic.Bool
	var given []string
	evicted := make(chan struct{})
	const settings = "topics: [in], consumer_group: g, on_handover: give_back, checkpoint_limit: 1, commit_period: 50ms, heartbeat_interval: 10s"
	s := run(t, component(b, settings), "", func(batch service.MessageBatch) error {
		claim, body := kafkaio.Claim(batch[0]), bodies(batch)[0]
		switch body {
		case "0":
			began.Store(true)
			select {
			case <-evicted:
			case <-t.Context().Done():
			}
		case "1":
			<-claim.Recalled().Done()
			claim.GiveBack("")
		default:
			given = append(given, body)
			wentOn.Store(true)
		}
		return nil
	})
	harness.Eventually(t, "a batch", began.Load)

	admin := b.Admin(t)
	groups, err := admin.DescribeGroups(t.Context(), "g")
	require.NoError(t, err)
	leave := kmsg.NewPtrLeaveGroupRequest()
	leave.Group, leave.Members = "g", []kmsg.LeaveGroupRequestMember{{MemberID: groups["g"].Members[0].MemberID}}
	_, err = leave.RequestWith(t.Context(), b.Client(t))
	require.NoError(t, err)
	require.NoError(t, admin.CommitAllOffsets(t.Context(), "g", kadm.OffsetsList{{Topic: "in", At: 5, LeaderEpoch: -1}}.Offsets()))
	close(evicted)

	harness.Eventually(t, "the record after the successor's", wentOn.Load)
	s.stop()
	assert.Equal(t, []string{"5"}, given)
	assert.EqualValues(t, 6, committed(t, b, "g", "in", 0))
}
