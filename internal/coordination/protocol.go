package coordination

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/snconnect/snconnect/internal/kafka"
)

const (
	protocolType = "consumer"
	// assignorName is our own so that the broker refuses to mix us with a group that consumes real topics.
	assignorName = "snconnect-cooperative-sticky"
	leaveTimeout = 2 * time.Second
)

var assignor = kgo.CooperativeStickyBalancer()

// member makes the group's requests.
type member struct {
	conf       *Config
	client     *kgo.Client
	id         string
	generation int32
}

type assignment struct {
	topics map[string]bool
	// claimed is what the member said it had.
	claimed []string
	askedAt time.Time
}

func (m *member) joinAndSync(ctx context.Context, claims []string) (assignment, error) {
	joined, err := m.join(ctx, claims)
	if errors.Is(err, kerr.MemberIDRequired) {
		joined, err = m.join(ctx, claims)
	}
	if err != nil {
		return assignment{}, err
	}
	request := kmsg.NewPtrSyncGroupRequest()
	request.Group, request.MemberID, request.Generation = m.conf.Group, m.id, m.generation
	request.ProtocolType, request.Protocol = new(protocolType), new(assignorName)
	if joined.LeaderID == m.id {
		if request.GroupAssignment, err = plan(joined.Members); err != nil {
			return assignment{}, fmt.Errorf("cannot share out the tables: %w", err)
		}
	}
	given := assignment{topics: map[string]bool{}, claimed: claims, askedAt: time.Now()}
	response, err := request.RequestWith(ctx, m.client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return assignment{}, err
	}
	partitions, err := assignor.ParseSyncAssignment(response.MemberAssignment)
	for topic, numbers := range partitions {
		if len(numbers) > 0 {
			given.topics[topic] = true
		}
	}
	return given, err
}

// join names only this process's own tables, so a table is never given to a replica whose config lacks it.
func (m *member) join(ctx context.Context, claims []string) (*kmsg.JoinGroupResponse, error) {
	var wanted []string
	for _, alias := range m.conf.Aliases {
		wanted = append(wanted, m.conf.topicOf(alias))
	}
	slices.Sort(wanted)
	owned := map[string][]int32{}
	for _, topic := range claims {
		owned[topic] = []int32{0}
	}
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group, request.MemberID, request.ProtocolType = m.conf.Group, m.id, protocolType
	request.SessionTimeoutMillis = int32(m.conf.SessionTimeout.Milliseconds())
	request.RebalanceTimeoutMillis = int32(m.conf.rebalanceTimeout().Milliseconds())
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: assignorName, Metadata: assignor.JoinGroupMetadata(wanted, owned, m.generation)}}
	response, err := request.RequestWith(ctx, m.client)
	if err != nil {
		return nil, err
	}
	switch err = kerr.ErrorForCode(response.ErrorCode); {
	case err == nil:
		m.id, m.generation = response.MemberID, response.Generation
	case errors.Is(err, kerr.MemberIDRequired):
		m.id = response.MemberID
	}
	return response, err
}

// plan is the leader's job. A table that moves is given to nobody until its owner has joined again without it.
func plan(members []kmsg.JoinGroupResponseMember) ([]kmsg.SyncGroupRequestGroupAssignment, error) {
	slices.SortFunc(members, func(a, b kmsg.JoinGroupResponseMember) int { return strings.Compare(a.MemberID, b.MemberID) })
	balancer, topics, err := assignor.MemberBalancer(members)
	if err != nil {
		return nil, err
	}
	partitions := map[string]int32{}
	for topic := range topics {
		partitions[topic] = 1
	}
	shared, err := balancer.(kgo.GroupMemberBalancerOrError).BalanceOrError(partitions)
	if err != nil {
		return nil, err
	}
	return shared.IntoSyncAssignment(), nil
}

// heartbeat gives up early, so that one dead connection does not cost the whole session.
func (m *member) heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, m.conf.SessionTimeout/3)
	defer cancel()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.MemberID, request.Generation = m.conf.Group, m.id, m.generation
	response, err := request.RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// leave spares the others the wait for a session. If it fails, they only wait.
func (m *member) leave(ctx context.Context) {
	if m.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.MemberID = m.conf.Group, m.id
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: m.id}}
	_, _ = request.RequestWith(ctx, m.client)
}

// diagnose adds the remedy to a failure, and says whether only a person can mend it.
func diagnose(err error) (explained error, permanent bool) {
	switch {
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return fmt.Errorf("%w (set coordination.session_timeout between the brokers' group.min.session.timeout.ms and "+
			"group.max.session.timeout.ms, which are 6s and 30m unless changed)", err), true
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return fmt.Errorf("%w (something else consumes in this group; give coordination.consumer_group a name of its own)", err), true
	case errors.Is(err, kerr.GroupMaxSizeReached):
		return fmt.Errorf("%w (run fewer replicas, or raise the brokers' group.max.size)", err), false
	}
	return kafka.Explain(err), kafka.IsLoginFailure(err) || errors.Is(err, kerr.GroupAuthorizationFailed) || errors.Is(err, kerr.InvalidGroupID)
}
