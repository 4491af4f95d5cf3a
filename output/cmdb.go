package output

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/cmdboutput"
)

func init() {
	service.MustRegisterBatchOutput("servicenow_cmdb", cmdboutput.Spec(), cmdboutput.Output.New)
}
