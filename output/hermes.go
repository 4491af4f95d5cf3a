package output

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/hermes"
)

func init() {
	service.MustRegisterBatchOutput("servicenow_hermes", hermes.OutputSpec(), newHermesOutput)
}

func newHermesOutput(conf *service.ParsedConfig, res *service.Resources) (service.BatchOutput, service.BatchPolicy, int, error) {
	cfg, err := hermes.ParseOutput(conf)
	if err != nil {
		return nil, service.BatchPolicy{}, 0, err
	}
	out, err := hermes.NewOutput(cfg, res)
	return out, service.BatchPolicy{}, cfg.MaxInFlight, err
}
