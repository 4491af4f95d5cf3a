package output

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/attachmentoutput"
	"github.com/snconnect/snconnect/internal/plugin/attachmentprocessor"
)

// Package input registers the processor too, so that it comes with either.
func init() {
	service.MustRegisterBatchOutput("servicenow_attachment", attachmentoutput.Spec(), attachmentoutput.Output.New)
	service.MustRegisterBatchProcessor(attachmentprocessor.Name, attachmentprocessor.Spec(), attachmentprocessor.New)
}
