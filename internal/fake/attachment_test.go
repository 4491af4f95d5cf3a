package fake_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/fake"
)

func withFiles(t *testing.T, settings fake.AttachmentSettings) *client {
	c := newClient(t, fake.Options{Settings: fake.Settings{Attachments: settings}})
	c.things("a")
	c.header.Set("Accept", "*/*")
	c.header.Set("Content-Type", "text/plain")
	return c
}

func (c *client) upload(parent, name, content string) reply {
	return c.do(http.MethodPost, "/api/now/attachment/file?table_name=thing&table_sys_id="+parent+"&file_name="+name, content)
}

func (c *client) download(id string) reply {
	return c.do(http.MethodGet, "/api/now/attachment/"+id+"/file", "")
}

func TestAnAttachmentIsARowAndItsContent(t *testing.T) {
	c := withFiles(t, fake.AttachmentSettings{})
	file := c.upload("a", "x.txt", "abc").record()
	assert.Equal(t, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", file["hash"])
	assert.Equal(t, fake.ScanPending, file["state"])
	got := c.download(file["sys_id"])
	assert.Equal(t, "abc", got.body)
	assert.Contains(t, got.header.Get("X-Attachment-Metadata"), `"file_name":"x.txt"`)

	c.upload("a", "x.txt", "abc")
	assert.Equal(t, "3 3", c.list("sys_attachment", "table_sys_id=a").column("size_bytes"), "a repeat makes a second row")
	assert.Equal(t, http.StatusNotFound, c.upload("b", "x.txt", "abc").status)
	c.header.Set("Accept", "application/json")
	assert.Equal(t, http.StatusNotAcceptable, c.download(file["sys_id"]).status)
	c.Delete("thing", "a")
	assert.Zero(t, c.Count("sys_attachment"))
}

func TestAttachmentSwitches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := withFiles(t, fake.AttachmentSettings{Extensions: []string{"txt"}, MaxSize: 4, NoHash: true, CutDownloads: 2})
		assert.Contains(t, c.upload("a", "x.exe", "ab").body, "not an authorized file extension")
		assert.Contains(t, c.upload("a", "x.txt", "abcde").body, "maximum attachment size")
		file := c.upload("a", "x.txt", "abcd").record()
		assert.Empty(t, file["hash"]+file["state"])
		assert.Equal(t, []string{"abcd", "ab"}, []string{c.download(file["sys_id"]).body, c.download(file["sys_id"]).body})

		c = withFiles(t, fake.AttachmentSettings{WholeAfter: time.Minute, ScanTakes: time.Hour, Infected: "cd", BytesPerSecond: 1})
		began := time.Now()
		id := c.upload("a", "x.txt", "abcd").record()["sys_id"]
		assert.Equal(t, "ab", c.download(id).body)
		assert.Equal(t, 6*time.Second, time.Since(began))
		time.Sleep(time.Minute)
		assert.Equal(t, "abcd", c.download(id).body)
		time.Sleep(time.Hour)
		assert.Equal(t, http.StatusForbidden, c.download(id).status)
	})
}
