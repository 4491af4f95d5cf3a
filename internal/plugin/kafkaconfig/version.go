package kafkaconfig

import (
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/snconnect/snconnect/internal/plugin/configread"
)

const maxVersionField = "max_protocol_version"

// MaxVersionField is the field that ReadMaxVersion reads.
func MaxVersionField() *service.ConfigField {
	return service.NewStringField(maxVersionField).
		Description("Speak nothing newer than this Kafka release, whatever the brokers advertise. Set it for a gateway or proxy " +
			"that cuts off requests that are too new for it. Empty uses the newest version that both sides offer.").
		Example("2.8").Default("").Advanced()
}

// ReadMaxVersion returns the newest requests that a client may send.
func ReadMaxVersion(r *configread.Reader) *kversion.Versions {
	release := strings.TrimSpace(r.String(maxVersionField))
	if release == "" {
		return kversion.Stable()
	}
	versions := kversion.FromString(release)
	// The oldest protocols would drop records' headers without a word.
	if versions == nil || strings.HasPrefix(strings.TrimPrefix(release, "v"), "0.") {
		r.Failf(`%s is %.20q: write a Kafka release from 1.0 to %s, such as "2.8"`,
			maxVersionField, release, strings.TrimPrefix(kversion.VersionStrings()[0], "v"))
	}
	return versions
}
