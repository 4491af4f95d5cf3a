package input

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/hermes"
)

func init() {
	service.MustRegisterBatchInput("servicenow_hermes", hermes.InputSpec(), newHermesInput)
}

func newHermesInput(conf *service.ParsedConfig, res *service.Resources) (service.BatchInput, error) {
	cfg, err := hermes.ParseInput(conf)
	if err != nil {
		return nil, err
	}
	return hermes.NewInput(cfg, res)
}
