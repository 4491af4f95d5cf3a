//go:build contract

package contract

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const attachments reliance = "servicenow_attachment"

const (
	attachmentAPI = "/api/now/attachment"
	fileContent   = "snconnect contract test; safe to delete\r\né\n"
)

var attachmentAssumptions = []assumption{
	{"upload", attachments, "an upload answers 201 with the file's name, record and size", func(t *trial) {
		const name = "a b&c+é.txt"
		file := t.attach(name)
		got := []string{file.get("file_name"), file.get("table_name"), file.get("table_sys_id"), file.get("size_bytes")}
		t.expect(slices.Equal(got, []string{name, t.table, t.rows[0].id(), strconv.Itoa(len(fileContent))}), "they are %q", got)
	}},
	{"upload-hash", eitherWay, "and with its SHA-256", func(t *trial) {
		got, sum := t.attach("hash.txt").get("hash"), sha256.Sum256([]byte(fileContent))
		t.expect(got == hex.EncodeToString(sum[:]), "the hash is %q", got)
	}},
	{"upload-repeat", eitherWay, "a repeated upload makes a second attachment", func(t *trial) {
		first, second := t.attach("twice.txt"), t.attach("twice.txt")
		t.expect(first.id() != second.id(), "it has the first one's id")
	}},
	{"upload-missing", attachments, "an upload to a missing record answers 404", func(t *trial) {
		resp, err := t.upload(newID(), "orphan.txt")
		if t.expectKind(err, servicenow.KindNotFound); err == nil {
			_, _ = t.client.Send(t.ctx, detach((&trial{sample: t.sample}).result(resp.Status, resp, nil).id())) // No record takes it along.
		}
	}},
	{"attachment-list", attachments, "a record's files can be listed by name", func(t *trial) {
		t.attach("other.txt")
		id := t.attach("listed.txt").id()
		query := url.Values{"sysparm_query": {"table_name=" + t.table + "^table_sys_id=" + t.rows[0].id() + "^file_name=listed.txt"}}
		t.eventually(func() bool {
			var page struct{ Result []record }
			resp, err := t.send(servicenow.Request{Method: http.MethodGet, Path: attachmentAPI, Query: query})
			t.fail(err)
			return err == nil && json.Unmarshal(resp.Body, &page) == nil && slices.Equal(ids(page.Result), []string{id})
		}, "the list is not that one file")
	}},
	{"attachment-count", eitherWay, "and counted in X-Total-Count, by which a hidden file is told from a missing one", func(t *trial) {
		query := url.Values{"sysparm_query": {"sys_id=" + t.attach("counted.txt").id()}}
		t.eventually(func() bool {
			resp, err := t.send(servicenow.Request{Method: http.MethodGet, Path: attachmentAPI, Query: query})
			t.fail(err)
			return err == nil && resp.Header.Get("X-Total-Count") == "1"
		}, "the count is not 1")
	}},
	{"download", attachments, "a download gives the bytes that were uploaded", func(t *trial) {
		id := t.attach("bytes.txt").id()
		t.eventually(func() bool { return string(t.download(id).Body) == fileContent }, "it gives others")
	}},
	{"download-header", eitherWay, "and names the file in X-Attachment-Metadata", func(t *trial) {
		id := t.attach("header.txt").id()
		t.expect(strings.Contains(t.download(id).Header.Get("X-Attachment-Metadata"), id), "it does not")
	}},
	{"attachment-delete", attachments, "deleting a file answers 204, and a second time 404", func(t *trial) {
		req := detach(t.attach("deleted.txt").id())
		resp, err := t.send(req)
		t.fail(err)
		t.expect(err != nil || resp.Status == http.StatusNoContent, "the first answer is not a 204")
		_, err = t.send(req)
		t.expectKind(err, servicenow.KindNotFound)
	}},
}

func (t *trial) upload(parent, name string) (*servicenow.Response, error) {
	return t.send(servicenow.Request{
		Method: http.MethodPost, Path: attachmentAPI + "/file", Body: []byte(fileContent), ContentType: "text/plain",
		Query: url.Values{"table_name": {t.table}, "table_sys_id": {parent}, "file_name": {name}},
	})
}

// attach adds a file to a record of the sample, whose deletion takes it along.
func (t *trial) attach(name string) record {
	resp, err := t.upload(t.rows[0].id(), name)
	return t.result(http.StatusCreated, resp, err)
}

// download returns an empty answer after a failure.
func (t *trial) download(id string) *servicenow.Response {
	resp, err := t.send(servicenow.Request{Method: http.MethodGet, Path: attachmentAPI + "/" + id + "/file", Download: &servicenow.Download{}})
	if t.fail(err); err != nil {
		return &servicenow.Response{}
	}
	return resp
}

func detach(id string) servicenow.Request {
	return servicenow.Request{Method: http.MethodDelete, Path: attachmentAPI + "/" + id}
}
