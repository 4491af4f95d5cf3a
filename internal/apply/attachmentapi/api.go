package attachmentapi

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const apiPath = "/api/now/attachment"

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

// isHidden tells an attachment that an ACL hides from one that is gone, by the count, which is taken before ACLs.
func isHidden(ctx context.Context, client *servicenow.Client, id string) (bool, error) {
	files, total, err := list(ctx, client, "sys_id="+id, 0, 1)
	return err == nil && total == 1 && len(files) == 0, err
}
