package attachmentprocessor

import (
	"encoding/json"
	"strconv"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply/attachmentapi"
	"github.com/snconnect/snconnect/internal/plugin/meta"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
)

// passes reports whether a message stands for no file that could be fetched.
func passes(msg *service.Message) bool {
	return msg.GetError() != nil || writeoutput.MetaText(msg, meta.Operation) == "delete" || writeoutput.ReadMessage(msg).Tombstone
}

// otherTable returns the table of a row that is no attachment, if its own id would be taken for one's.
func (c Config) otherTable(msg *service.Message) string {
	if table := writeoutput.MetaText(msg, meta.Table); c.ownID && table != attachmentapi.Table {
		return table
	}
	return ""
}

// weigh expects the worst of a message that does not state its file's size.
func (c Config) weigh(msg *service.Message) int64 {
	if passes(msg) || c.otherTable(msg) != "" {
		return 0
	}
	size, stated := statedSize(msg)
	switch {
	case !stated:
		return c.MaxSize
	case size > c.MaxSize:
		return 0
	}
	return size
}

// statedSize reads a row in any display and schema mode.
func statedSize(msg *service.Message) (size int64, stated bool) {
	body, _ := msg.AsBytes()
	var row struct {
		Size json.RawMessage `json:"size_bytes"`
	}
	var field struct{ Value json.Number }
	if json.Unmarshal(body, &row) != nil || json.Unmarshal(row.Size, &field.Value) != nil && json.Unmarshal(row.Size, &field) != nil {
		return 0, false
	}
	size, err := field.Value.Int64()
	return size, err == nil && size > 0 // A row that is not whole yet may state 0.
}

func setDetails(msg *service.Message, file attachmentapi.File) {
	for key, value := range map[string]string{
		meta.AttachmentID: file.SysID, meta.FileName: file.Name, meta.SafeFileName: attachmentapi.SafeName(file.Name),
		meta.ContentType: file.ContentType, meta.Hash: file.Hash, meta.ParentTable: file.Table, meta.ParentID: file.RecordID,
		meta.ScanState: file.State,
	} {
		msg.MetaSetMut(key, value)
	}
	if size, err := strconv.ParseInt(file.SizeBytes, 10, 64); err == nil {
		msg.MetaSetMut(meta.SizeBytes, size)
	}
}

// StandIn is a mapping that gives a row the metadata of its file without a request, for working out where it would go.
const StandIn = `
let row = this.map_each(field -> field.value.value.or(field.value)).catch({})
meta ` + meta.AttachmentID + ` = @` + meta.SysID + `
meta ` + meta.FileName + ` = $row.file_name
meta ` + meta.SafeFileName + ` = $row.file_name
meta ` + meta.ContentType + ` = $row.content_type
meta ` + meta.SizeBytes + ` = $row.size_bytes
meta ` + meta.Hash + ` = $row.hash
meta ` + meta.ParentTable + ` = $row.table_name
meta ` + meta.ParentID + ` = $row.table_sys_id
meta ` + meta.ScanState + ` = $row.state
`
