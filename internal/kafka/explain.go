package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const capVersion = `a gateway may advertise more than it can speak: set max_protocol_version, for example to "2.8"`

// Explain adds the likely remedy to an error from a broker or from the way to it.
func Explain(err error) error {
	if remedy := remedyFor(err); remedy != "" {
		return fmt.Errorf("%w (%s)", err, remedy)
	}
	return err
}

func remedyFor(err error) string {
	var (
		untrusted *tls.CertificateVerificationError
		notTLS    tls.RecordHeaderError
		firstRead *kgo.ErrFirstReadEOF
		network   net.Error
	)
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "check the credentials under sasl"
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return "set sasl to a mechanism that this listener offers"
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return "grant this client access to the topic"
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return "grant this client access to the consumer group, or use another group"
	case errors.Is(err, kerr.ClusterAuthorizationFailed):
		return "grant this client write access and, on brokers before Kafka 3.0, IdempotentWrite; or set idempotent_write to false"
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return "create the topic, or enable create_topics"
	case errors.Is(err, kerr.MessageTooLarge):
		return "raise the topic's max.message.bytes, or send such messages elsewhere with a fallback output"
	case isMissingPartition(err):
		return "the topic has too few partitions to keep the partition number: add partitions, or partition by key"
	case errors.As(err, &untrusted):
		return "trust the CA that issued the broker's certificate, and use a host name that it lists"
	case isCertificateRefused(err):
		return "the broker refused the client certificate: check that it is this cluster's, and is neither expired nor revoked"
	case errors.As(err, &notTLS):
		return "this port does not speak TLS"
	case errors.As(err, &firstRead), errors.Is(err, io.EOF):
		return "the broker closed the connection: it may be down behind a gateway; otherwise check the TLS and SASL settings; " +
			"if those are right, " + capVersion
	case errors.Is(err, kerr.UnsupportedVersion):
		return capVersion
	case errors.As(err, &network):
		return "check the address, and that no firewall blocks the port"
	}
	return ""
}

// IsLoginFailure reports whether err says that credentials or certificates are wrong, which no retry mends.
func IsLoginFailure(err error) bool {
	var untrusted *tls.CertificateVerificationError
	return errors.Is(err, kerr.SaslAuthenticationFailed) || errors.Is(err, kerr.UnsupportedSaslMechanism) ||
		errors.As(err, &untrusted) || isCertificateRefused(err)
}

// isCertificateRefused goes by the text, since crypto/tls does not export the type of an alert that it receives.
func isCertificateRefused(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && op.Op == "remote error" && strings.Contains(op.Err.Error(), "certificate")
}

var errFewPartitions = errors.New("a partition is missing")

// isMissingPartition goes by the text, since franz-go has no sentinel or type for this error.
func isMissingPartition(err error) bool {
	return errors.Is(err, errFewPartitions) || err != nil && strings.Contains(err.Error(), "invalid record partitioning choice")
}
