package input

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/tableinput"
)

func init() { service.MustRegisterBatchInput("servicenow_table", tableinput.Spec(), tableinput.New) }
