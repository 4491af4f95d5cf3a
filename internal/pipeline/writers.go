package pipeline

import (
	"maps"
	"slices"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/attachmentoutput"
	"github.com/snconnect/snconnect/internal/plugin/cmdboutput"
	"github.com/snconnect/snconnect/internal/plugin/eventoutput"
	"github.com/snconnect/snconnect/internal/plugin/importoutput"
	"github.com/snconnect/snconnect/internal/plugin/tableoutput"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
)

// writers are the outputs that write to an instance.
var writers = map[string]writeoutput.Component{
	"servicenow_event":      eventoutput.Output,
	"servicenow_import_set": importoutput.Output,
	"servicenow_table":      tableoutput.Output,
	"servicenow_cmdb":       cmdboutput.Output,
	"servicenow_attachment": attachmentoutput.Output,
}

// Parsed is a component's fields, named here for packages that do not know Benthos.
type Parsed = service.ParsedConfig

// Writers returns the file's outputs that write to an instance.
func (f *File) Writers() []Component {
	return f.Components("output", slices.Collect(maps.Keys(writers))...)
}

// Writer returns the kind of an output that writes to an instance, and nil for any other output.
func (c Component) Writer() writeoutput.Component { return writers[c.Name] }
