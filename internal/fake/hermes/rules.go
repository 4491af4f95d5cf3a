package hermes

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	codecNone, codecGzip, codecLZ4 = 0, 1, 3
	// codecByte is where a record batch keeps its codec, in the lowest three bits.
	codecByte = 22
)

// tooNew reports whether a lagging gateway fails to parse the request.
func (s *session) tooNew(request kmsg.Request) bool {
	if s.opts.GatewaySpeaks == nil || kmsg.Key(request.Key()) == kmsg.ApiVersions {
		return false
	}
	if newest, known := s.opts.GatewaySpeaks.LookupMaxKeyVersion(request.Key()); known && request.GetVersion() <= newest {
		return false
	}
	s.refuse("%s v%d is too new for the gateway", kmsg.NameForKey(request.Key()), request.GetVersion())
	return true
}

// screen returns the refusal of a request that breaks a rule, or nil.
func (s *session) screen(request kmsg.Request) kmsg.Response {
	switch request := request.(type) {
	case *kmsg.ProduceRequest:
		return s.screenProduce(request)
	case *kmsg.CreateTopicsRequest:
		return s.screenCreate(request)
	case *kmsg.InitProducerIDRequest:
		if s.opts.NoIdempotence {
			response := request.ResponseKind().(*kmsg.InitProducerIDResponse)
			response.ErrorCode = kerr.ClusterAuthorizationFailed.Code
			return response
		}
	}
	return nil
}

func (s *session) screenProduce(request *kmsg.ProduceRequest) kmsg.Response {
	var broken *kerr.Error
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			if len(partition.Records) <= codecByte {
				continue
			}
			if codec := partition.Records[codecByte] & 7; codec != codecNone && codec != codecGzip && codec != codecLZ4 {
				broken = kerr.UnsupportedCompressionType
			}
		}
	}
	if s.endpoint.cluster != 0 {
		broken = kerr.TopicAuthorizationFailed
	}
	if broken == nil {
		return nil
	}
	response := request.ResponseKind().(*kmsg.ProduceResponse)
	for _, topic := range request.Topics {
		refused := kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, partition := range topic.Partitions {
			answer := kmsg.NewProduceResponseTopicPartition()
			answer.Partition, answer.ErrorCode = partition.Partition, broken.Code
			refused.Partitions = append(refused.Partitions, answer)
		}
		response.Topics = append(response.Topics, refused)
	}
	s.refuse("produce: %s", broken.Message)
	return response
}

func (s *session) screenCreate(request *kmsg.CreateTopicsRequest) kmsg.Response {
	var rule string
	for _, topic := range request.Topics {
		switch {
		case s.endpoint.cluster != 0:
			rule = "topics are created through the producer ports"
		case !strings.HasPrefix(topic.Topic, Prefix) || len(topic.Topic) > 200:
			rule = "a name starts with " + Prefix + " and has at most 200 characters"
		case len(topic.Configs) > 0:
			rule = "topic configs are not allowed"
		case topic.NumPartitions < 1 || topic.NumPartitions > 32:
			rule = "a topic has 1 to 32 partitions"
		}
	}
	if rule == "" {
		s.syncTopics(request)
		return nil
	}
	response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
	for _, topic := range request.Topics {
		answer := kmsg.NewCreateTopicsResponseTopic()
		answer.Topic, answer.ErrorCode, answer.ErrorMessage = topic.Topic, kerr.PolicyViolation.Code, &rule
		response.Topics = append(response.Topics, answer)
	}
	s.refuse("create topic: %s", rule)
	return response
}

func (s *session) syncTopics(request *kmsg.CreateTopicsRequest) {
	if !s.opts.SyncTopics || request.ValidateOnly {
		return
	}
	for _, topic := range request.Topics {
		_ = s.Cluster(3-s.Near()).CreateTopic(topic.Topic, topic.NumPartitions, nil) // It may be there already.
	}
}

// rewrite replaces the brokers' addresses with this endpoint's, and hides what lacks the prefix.
func (s *session) rewrite(request kmsg.Request, response kmsg.Response) {
	switch response := response.(type) {
	case *kmsg.MetadataResponse:
		for i, broker := range response.Brokers {
			response.Brokers[i].Port = s.endpoint.ports[broker.NodeID]
		}
		// A listing shows everything, copies included; only asking for a topic by name is refused.
		for i, topic := range response.Topics {
			if request.(*kmsg.MetadataRequest).Topics != nil && topic.Topic != nil && !strings.HasPrefix(*topic.Topic, Prefix) {
				response.Topics[i].ErrorCode, response.Topics[i].Partitions = kerr.TopicAuthorizationFailed.Code, nil
				s.refuse("topic %s lacks the prefix", *topic.Topic)
			}
		}
	case *kmsg.FindCoordinatorResponse:
		if len(response.Coordinators) == 0 {
			s.rewriteCoordinator(request.(*kmsg.FindCoordinatorRequest).CoordinatorKey, response.NodeID, &response.Port, &response.ErrorCode)
		}
		for i := range response.Coordinators {
			c := &response.Coordinators[i]
			s.rewriteCoordinator(c.Key, c.NodeID, &c.Port, &c.ErrorCode)
		}
	case *kmsg.ProduceResponse:
		for i, broker := range response.Brokers {
			response.Brokers[i].Port = s.endpoint.ports[broker.NodeID]
		}
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				if partition.ErrorCode == kerr.MessageTooLarge.Code {
					s.refuse("produce: %s", kerr.MessageTooLarge.Message)
				}
			}
		}
	}
}

func (s *session) rewriteCoordinator(group string, node int32, port *int32, errorCode *int16) {
	if s.endpoint.cluster == 0 || !strings.HasPrefix(group, Prefix) {
		*errorCode = kerr.GroupAuthorizationFailed.Code
		s.refuse("group %s lacks the prefix or uses the producer ports", group)
	} else if *errorCode == 0 {
		*port = s.endpoint.ports[node]
	}
}
