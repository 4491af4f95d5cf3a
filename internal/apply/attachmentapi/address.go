package attachmentapi

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const pageSize = 1000

// address is where a file is attached, and under what name.
type address struct{ table, recordID, name string }

func (a address) key() string {
	return a.table + "/" + strings.ToLower(a.recordID) + "/" + strings.TrimSpace(a.name)
}

// columnWidths are where an instance may cut a name: at the width that file_name ships with, or the widest that is enforced.
var columnWidths = []int{100, 255}

func (a address) isNamed(stored string) bool {
	stored, name := strings.TrimSpace(stored), []rune(a.name)
	return stored == strings.TrimSpace(a.name) || slices.ContainsFunc(columnWidths, func(width int) bool {
		return len(name) > width && stored == strings.TrimSpace(string(name[:width]))
	})
}

var plainName = regexp.MustCompile(`^[\w.-]([\w. -]{0,98}[\w.-])?$`)

// hasPlainName reports whether the name may stand in a query. Any other is looked for among all of its record's files.
func (a address) hasPlainName() bool { return plainName.MatchString(a.name) && !meansEmpty(a.name) }

// meansEmpty reports whether a query would take the text for no value.
func meansEmpty(text string) bool { return strings.EqualFold(text, "NULL") }

// listing is what an address holds.
type listing struct {
	files []File
	// hidden says that the instance counted files which it did not show. Unless the name is plain, they may have any other.
	hidden bool
}

var (
	errQueryIgnored = errors.New("the instance listed the files of other records; " +
		"grant the user read and query_match on table_name and table_sys_id of sys_attachment")
	errHidden = errors.New("an ACL hides a file that may be this one; grant the user read on sys_attachment and on the file's record")
)

func listAt(ctx context.Context, client *servicenow.Client, at address) (found listing, err error) {
	query := "table_name=" + at.table + "^table_sys_id=" + at.recordID
	if at.hasPlainName() {
		query += "^file_name=" + at.name
	}
	shown := map[string]bool{} // Pages overlap where rows are hidden.
	for offset := 0; ; {
		page, total, err := list(ctx, client, query+"^ORDERBYsys_id", offset, pageSize)
		if err != nil {
			return listing{}, err
		}
		for _, file := range page {
			switch {
			case checkID(file.SysID) != nil:
				return listing{}, errNoID
			case !strings.EqualFold(file.RecordID, at.recordID):
				return listing{}, errQueryIgnored
			case file.Table == at.table && at.isNamed(file.Name) && !shown[file.SysID]:
				found.files = append(found.files, file)
			}
			shown[file.SysID] = true
		}
		// A short page may be a limit that a gateway has lowered, or have hidden rows.
		if len(page) < servicenow.AssumedLimit && total <= offset+servicenow.AssumedLimit {
			found.hidden = total > len(shown)
			return found, nil
		}
		offset += max(len(page), servicenow.AssumedLimit)
	}
}
