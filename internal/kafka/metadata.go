package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const requestTimeout = 15 * time.Second

type topicInfo struct {
	id         [16]byte
	partitions int32
	leaders    map[int32]int32 // by partition, for those that have one
	readOnly   bool            // known only if the request asked for the client's rights
	err        error
}

type clusterInfo struct {
	id      string
	brokers []int32
	topics  map[string]topicInfo
}

// describe asks for the named topics, or for all when names is nil. It never creates one, and unlike kadm it never
// answers from the client's cache, which is what is in doubt when a topic or the cluster has been replaced.
func describe(ctx context.Context, client *kgo.Client, names []string) (clusterInfo, error) {
	return askAnyBroker(ctx, client, metadataRequest(names))
}

func metadataRequest(names []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	if names != nil {
		request.Topics = []kmsg.MetadataRequestTopic{}
	}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return request
}

func askAnyBroker(ctx context.Context, client *kgo.Client, request *kmsg.MetadataRequest) (clusterInfo, error) {
	// Ping gives the cause at once; a request would retry until its deadline and report only that.
	// It allows for several brokers that each take a whole dial timeout before one answers.
	pinging, stop := context.WithTimeout(ctx, 3*requestTimeout)
	defer stop()
	if err := client.Ping(pinging); err != nil {
		return clusterInfo{}, fmt.Errorf("%w: %w", ErrUnreachable, Explain(err))
	}
	return ask(ctx, client, request, requestTimeout)
}

func ask(ctx context.Context, to kmsg.Requestor, request *kmsg.MetadataRequest, timeout time.Duration) (clusterInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := request.RequestWith(ctx, to)
	if err != nil {
		return clusterInfo{}, fmt.Errorf("cannot list topics: %w", Explain(err))
	}
	info := clusterInfo{topics: map[string]topicInfo{}}
	if response.ClusterID != nil {
		info.id = *response.ClusterID
	}
	for _, b := range response.Brokers {
		info.brokers = append(info.brokers, b.NodeID)
	}
	for _, t := range response.Topics {
		if t.Topic != nil && (request.Topics != nil || !t.IsInternal) {
			info.topics[*t.Topic] = topicInfo{
				id: t.TopicID, partitions: int32(len(t.Partitions)), readOnly: isReadOnly(t.AuthorizedOperations),
				leaders: leadersOf(t), err: kerr.ErrorForCode(t.ErrorCode),
			}
		}
	}
	return info, nil
}

func leadersOf(t kmsg.MetadataResponseTopic) map[int32]int32 {
	leaders := map[int32]int32{}
	for _, p := range t.Partitions {
		if p.Leader >= 0 {
			leaders[p.Partition] = p.Leader
		}
	}
	return leaders
}

// isReadOnly trusts only rights that include describing the topic, as the broker has just done. Some gateways report none.
func isReadOnly(rights int32) bool {
	return rights&(1<<kmsg.ACLOperationDescribe) != 0 && rights&(1<<kmsg.ACLOperationWrite|1<<kmsg.ACLOperationAll) == 0
}
