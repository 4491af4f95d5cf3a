package attachmentapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	apiPath  = "/api/now/attachment"
	pageSize = 1000
)

// resultOf reads an answer that must hold a result and no error.
func resultOf[T any](resp *servicenow.Response) (result T, err error) {
	var envelope struct {
		Result *T
		Error  *struct{}
	}
	if json.Unmarshal(resp.Body, &envelope) != nil || envelope.Result == nil || envelope.Error != nil {
		return result, servicenow.Malformed("it is not a result of the Attachment API")
	}
	return *envelope.Result, nil
}

var errNoID = servicenow.Malformed("it names no attachment")

func fileIn(resp *servicenow.Response) (File, error) {
	file, err := resultOf[File](resp)
	if err == nil && checkID(file.SysID) != nil {
		return File{}, errNoID
	}
	return file, err
}

// describe takes an id that has been checked.
func describe(ctx context.Context, client *servicenow.Client, id string) (File, error) {
	resp, err := client.Send(ctx, servicenow.Request{Method: http.MethodGet, Path: apiPath + "/" + id})
	if err != nil {
		return File{}, err
	}
	return fileIn(resp)
}

func list(ctx context.Context, client *servicenow.Client, query string, offset, limit int) (files []File, total int, err error) {
	resp, err := client.Send(ctx, servicenow.Request{Method: http.MethodGet, Path: apiPath, Query: url.Values{
		"sysparm_query": {query}, "sysparm_offset": {strconv.Itoa(offset)}, "sysparm_limit": {strconv.Itoa(limit)},
	}})
	if err != nil {
		return nil, 0, err
	}
	total, _ = strconv.Atoi(resp.Header.Get("X-Total-Count")) // This API may give none.
	files, err = resultOf[[]File](resp)
	return files, total, err
}

// Probe reports whether the API serves the user. It asks for a record that no file has, so that the instance scans nothing.
func Probe(ctx context.Context, client *servicenow.Client) error {
	_, _, err := list(ctx, client, "table_sys_id="+strings.Repeat("0", 32), 0, 1)
	return err
}

// keptNameLength is the least that an instance keeps of a name.
const keptNameLength = 100

// plainName may stand in a query as it is. Any other name is looked for among all of its record's files.
var plainName = regexp.MustCompile(`^[\w.-]([\w. -]{0,98}[\w.-])?$`)

// address is where a file is attached, and under what name.
type address struct{ table, recordID, name string }

func (a address) key() string {
	return a.table + "/" + strings.ToLower(a.recordID) + "/" + strings.TrimSpace(a.name)
}

func (a address) isNamed(stored string) bool {
	stored, name := strings.TrimSpace(stored), strings.TrimSpace(a.name)
	return stored == name || len(stored) >= keptNameLength-1 && strings.HasPrefix(name, stored)
}

var errQueryIgnored = errors.New("the instance listed the files of other records; " +
	"grant the user read and query_match on table_name and table_sys_id of sys_attachment")

// filesAt lists the files at an address.
func filesAt(ctx context.Context, client *servicenow.Client, at address) (found []File, err error) {
	query := "table_name=" + at.table + "^table_sys_id=" + at.recordID
	if plainName.MatchString(at.name) {
		query += "^file_name=" + at.name
	}
	for offset := 0; ; {
		page, total, err := list(ctx, client, query+"^ORDERBYsys_id", offset, pageSize)
		if err != nil {
			return nil, err
		}
		for _, file := range page {
			switch {
			case checkID(file.SysID) != nil:
				return nil, errNoID
			case !strings.EqualFold(file.RecordID, at.recordID):
				return nil, errQueryIgnored
			case file.Table == at.table && at.isNamed(file.Name):
				found = append(found, file)
			}
		}
		// A short page may be a limit that a gateway has lowered, or have hidden rows.
		if len(page) < servicenow.AssumedLimit && total <= offset+servicenow.AssumedLimit {
			return found, nil
		}
		offset += max(len(page), servicenow.AssumedLimit)
	}
}
