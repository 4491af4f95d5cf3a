package attachmentapi

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// The operations.
const (
	Upload = "upload"
	Delete = "delete"
)

const (
	// DefaultContentType is that of a message which names none.
	DefaultContentType = "application/octet-stream"
	// maxNameBytes keeps a name's URL, in which each byte may take three, within the instance's limit.
	maxNameBytes = 1024
	// fieldPrefix goes before the table's name for the file of an image or a file field.
	fieldPrefix = "ZZ_YY"
)

// Message is a file, and where it goes.
type Message struct {
	apply.Message
	Operation string
	// Table and SysID are the record's. For a Delete without a FileName, SysID is the attachment's own.
	Table, SysID          string
	FileName, ContentType string
}

// ParseOperation takes any letter case, and "" for an upload.
func ParseOperation(text string) (string, error) {
	operation := cmp.Or(strings.ToLower(strings.TrimSpace(text)), Upload)
	if operation != Upload && operation != Delete {
		return Upload, fmt.Errorf("operation must be upload or delete, not %.40q", text)
	}
	return operation, nil
}

// CheckTable refuses what cannot name the table of a file's record.
func CheckTable(name string) error { return servicenow.CheckTableName(RecordTable(name)) }

// RecordTable returns the table in which the record of a file with that table_name is.
func RecordTable(name string) string { return strings.TrimPrefix(name, fieldPrefix) }

// CheckContentType refuses what is not a media type, and so whatever could alter a header.
func CheckContentType(text string) error {
	mediaType, _, err := mime.ParseMediaType(text)
	if err != nil || !strings.Contains(mediaType, "/") || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("content_type %.80q is not a media type, such as text/plain", text)
	}
	return nil
}

// checked returns the message with its defaults, and why it cannot be sent.
func (m Message) checked() (_ Message, err error) {
	m.Table, m.SysID = strings.TrimSpace(m.Table), strings.TrimSpace(m.SysID)
	m.ContentType = cmp.Or(strings.TrimSpace(m.ContentType), DefaultContentType)
	if m.Operation, err = ParseOperation(m.Operation); err != nil {
		return m, err
	}
	if m.Operation == Delete && (m.FileName == "" || m.Table == "" || m.Table == Table) {
		m.Table, m.FileName = "", ""
		return m, checkID(m.SysID)
	}
	switch {
	case m.Operation == Upload && m.Tombstone:
		return m, errors.New("a tombstone holds no file; to remove one, give the message the operation delete")
	case strings.TrimSpace(m.FileName) == "":
		return m, errors.New("file_name is empty for the message")
	case len(m.FileName) > maxNameBytes || !utf8.ValidString(m.FileName):
		return m, fmt.Errorf("file_name must be UTF-8 text of at most %d bytes", maxNameBytes)
	}
	return m, cmp.Or(CheckTable(m.Table), checkID(m.SysID), CheckContentType(m.ContentType))
}
