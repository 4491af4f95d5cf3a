package attachmentapi

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Table holds a row for each attachment.
const Table = "sys_attachment"

// The states of a file's scan for viruses that matter here. An encrypted file has none.
const (
	statePending  = "pending"
	stateWithheld = "not_available"
)

// File is what the instance says of an attachment.
type File struct {
	SysID       string `json:"sys_id,omitempty"`
	Table       string `json:"table_name,omitempty"`
	RecordID    string `json:"table_sys_id,omitempty"`
	Name        string `json:"file_name,omitempty"`
	ContentType string `json:"content_type,omitempty"`
	SizeBytes   string `json:"size_bytes,omitempty"`
	// Hash is the content's SHA-256. An encrypted or an old file has none.
	Hash  string `json:"hash,omitempty"`
	State string `json:"state,omitempty"`
}

// ReportField implements apply.Details.
func (File) ReportField() string { return "attachment" }

// size is not known where an ACL hides it.
func (f File) size() (bytes int64, known bool) {
	bytes, err := strconv.ParseInt(f.SizeBytes, 10, 64)
	return max(bytes, 0), err == nil
}

// describes reports whether neither the size nor the hash tells against the content.
func (f File) describes(c content) bool {
	if f.Hash != "" {
		return strings.EqualFold(f.Hash, c.hash)
	}
	size, known := f.size()
	return !known || size == c.size
}

// fillIn works out what the instance did not state.
func (f *File) fillIn(bytes []byte) {
	if f.SizeBytes = strconv.Itoa(len(bytes)); f.Hash == "" {
		f.Hash = contentOf(bytes).hash
	}
}

// content stands for some bytes.
type content struct {
	size int64
	hash string
}

func contentOf(bytes []byte) content {
	sum := sha256.Sum256(bytes)
	return content{int64(len(bytes)), hex.EncodeToString(sum[:])}
}

// differences is for a file that does not describe the content.
func differences(f File, c content) string {
	if size, _ := f.size(); size != c.size {
		return fmt.Sprintf("%d bytes where the instance states %s", c.size, f.SizeBytes)
	}
	return fmt.Sprintf("the SHA-256 %s where the instance states %s", c.hash, f.Hash)
}

// plainID can alter neither a path nor a query.
var plainID = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9_.-]{0,39}$`)

func checkID(id string) error {
	if id == "" {
		return errors.New("sys_id is empty for the message; check that the message has what the sys_id field asks for")
	}
	if !plainID.MatchString(id) || meansEmpty(id) {
		return fmt.Errorf("%.60q is not a sys_id, which has 32 hexadecimal digits; check the sys_id field and the message", id)
	}
	return nil
}
