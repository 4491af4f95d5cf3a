package check

import (
	"context"

	"github.com/snconnect/snconnect/internal/pipeline"
)

// KafkaSettings returns why a kafka_franz input or output could not be built from this YAML. The caller provides it, since
// only the binary has those components.
type KafkaSettings func(ctx context.Context, kind, settings string) error

// settingsJudge has each end of a replication judge what the linter cannot.
type settingsJudge struct {
	kafka KafkaSettings
	// verdicts serve the replications that differ only in their names, since loading stores is slow.
	verdicts map[string]error
}

func (j *settingsJudge) judge(ctx context.Context, component pipeline.Component) error {
	shape := component.String() + component.Settings().Without("topic").Without("topics").Without("consumer_group").Fingerprint()
	err, known := j.verdicts[shape]
	switch {
	case known:
	case component.Name != pipeline.HermesName:
		err = j.kafka(ctx, component.Kind, component.Settings().YAML())
	case component.Kind == "input":
		_, err = parseHermesInput(component)
	default:
		_, err = parseHermesOutput(component)
	}
	j.verdicts[shape] = err
	return err
}
