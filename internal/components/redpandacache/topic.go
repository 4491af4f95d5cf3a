package redpandacache

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// partition holds every item. Hashing keys would lose them all on the day that someone adds a partition.
	partition = 0

	fetchBytes     = 4 << 20
	earliestOffset = -2
	latestOffset   = -1
)

var (
	errExpires  = errors.New("its retention would expire a checkpoint")
	errNoAnswer = errors.New("the broker's answer leaves the topic out")
)

// topic makes single requests about the cache's topic. kgo's consumer will not do: it cannot say that it has
// reached the end when the last offsets were compacted away.
type topic struct {
	client    *kgo.Client
	name      string
	mayCreate bool
	log       *service.Logger
}

// leadership is one broker's term as leader of one incarnation of the topic. Within it the log only grows.
type leadership struct {
	topicID [16]byte
	broker  int32
	epoch   int32
}

func (t *topic) findLeader(ctx context.Context) (leadership, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.name}}
	resp, err := req.RequestWith(ctx, t.client)
	if err != nil {
		return leadership{}, err
	}
	for _, found := range resp.Topics {
		err := kerr.ErrorForCode(found.ErrorCode)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			return leadership{}, t.create(ctx)
		}
		if err != nil {
			return leadership{}, err
		}
		for _, p := range found.Partitions {
			if p.Partition != partition {
				continue
			}
			if p.Leader < 0 {
				return leadership{}, kerr.LeaderNotAvailable
			}
			return leadership{topicID: found.TopicID, broker: p.Leader, epoch: p.LeaderEpoch}, nil
		}
	}
	return leadership{}, errNoAnswer
}

// create always fails, at best with "not yet": the next attempt finds the topic.
func (t *topic) create(ctx context.Context) error {
	if !t.mayCreate {
		return errors.New("it does not exist; create it with cleanup.policy=compact, or set allow_auto_topic_creation")
	}
	admin := kadm.NewClient(t.client)
	// The open segment is never compacted and every start reads it, so the usual 1 GiB is too large.
	_, err := admin.CreateTopic(ctx, 1, -1, map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new("16777216")}, t.name)
	if errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.InvalidConfig) {
		// Hosted clusters put a floor under the segment size.
		_, err = admin.CreateTopic(ctx, 1, -1, map[string]*string{"cleanup.policy": new("compact")}, t.name)
	}
	if err == nil {
		t.log.Infof("Created the compacted topic %s", t.name)
	} else if !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("cannot create it: %w", err)
	}
	return kerr.LeaderNotAvailable
}

func (t *topic) checkRetention(ctx context.Context) error {
	described, err := kadm.NewClient(t.client).DescribeTopicConfigs(ctx, t.name)
	var resource kadm.ResourceConfig
	if err == nil {
		if resource, err = described.On(t.name, nil); err == nil {
			err = resource.Err
		}
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.log.Warnf("Cannot check that topic %s keeps checkpoints for ever: grant DESCRIBE_CONFIGS on it, or make sure that it has cleanup.policy=compact", t.name)
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot read its settings: %w", err)
	}
	settings := map[string]string{}
	for _, setting := range resource.Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	policy := settings["cleanup.policy"]
	if strings.Contains(policy, "delete") {
		for _, limit := range []string{"retention.ms", "retention.bytes"} {
			if value := settings[limit]; value != "" && !strings.HasPrefix(value, "-") {
				return fmt.Errorf("%w (cleanup.policy=%s, %s=%s)", errExpires, policy, limit, value)
			}
		}
	}
	if !strings.Contains(policy, "compact") {
		t.log.Warnf("Topic %s is not compacted, so it grows for ever and each start takes longer: set cleanup.policy=compact on it", t.name)
	}
	return nil
}

func (t *topic) listOffset(ctx context.Context, leader leadership, which int64) (int64, error) {
	p := kmsg.NewListOffsetsRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.Timestamp = partition, leader.epoch, which
	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{p}}}
	resp, err := req.RequestWith(ctx, t.client.Broker(int(leader.broker)))
	if err != nil {
		return 0, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return 0, errNoAnswer
	}
	listed := resp.Topics[0].Partitions[0]
	return listed.Offset, kerr.ErrorForCode(listed.ErrorCode)
}

// fetch returns at once with the records from offset on, the log's end, and the offset to ask for next.
// It fails if the leadership has ended.
func (t *topic) fetch(ctx context.Context, leader leadership, offset int64) (kgo.FetchPartition, int64, error) {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.FetchOffset, p.PartitionMaxBytes = partition, leader.epoch, offset, fetchBytes
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes = fetchBytes
	req.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: leader.topicID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	resp, err := req.RequestWith(ctx, t.client.Broker(int(leader.broker)))
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return kgo.FetchPartition{}, 0, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return kgo.FetchPartition{}, 0, errNoAnswer
	}
	opts := kgo.ProcessFetchPartitionOpts{Topic: t.name, Partition: partition, Offset: offset}
	fetched, next := kgo.ProcessFetchPartition(opts, &resp.Topics[0].Partitions[0], decompressor, nil)
	return fetched, next, fetched.Err
}

var decompressor = kgo.DefaultDecompressor()
