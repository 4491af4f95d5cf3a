package input

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/hermesinput"
)

func init() { service.MustRegisterBatchInput("servicenow_hermes", hermesinput.Spec(), hermesinput.New) }
