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
	err        error
}

type clusterInfo struct {
	id     string
	topics map[string]topicInfo
}

// describe asks for the named topics, or for all when names is nil. It never creates one, and unlike kadm it never
// answers from the client's cache, which is what is in doubt when a topic or the cluster has been replaced.
func describe(ctx context.Context, client *kgo.Client, names []string) (clusterInfo, error) {
	// Ping gives the cause at once; a request would retry until its deadline and report only that.
	// It allows for several brokers that each take a whole dial timeout before one answers.
	pinging, stop := context.WithTimeout(ctx, 3*requestTimeout)
	defer stop()
	if err := client.Ping(pinging); err != nil {
		return clusterInfo{}, fmt.Errorf("%w: %w", ErrUnreachable, Explain(err))
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	if names != nil {
		request.Topics = []kmsg.MetadataRequestTopic{}
	}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return clusterInfo{}, fmt.Errorf("cannot list topics: %w", Explain(err))
	}
	info := clusterInfo{topics: map[string]topicInfo{}}
	if response.ClusterID != nil {
		info.id = *response.ClusterID
	}
	for _, t := range response.Topics {
		if t.Topic != nil && (names != nil || !t.IsInternal) {
			info.topics[*t.Topic] = topicInfo{t.TopicID, int32(len(t.Partitions)), kerr.ErrorForCode(t.ErrorCode)}
		}
	}
	return info, nil
}
