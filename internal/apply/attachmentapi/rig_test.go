package attachmentapi_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/attachmentapi"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

type message = attachmentapi.Message

// rig has one incident.
type rig struct {
	*applytest.Rig[message]
	incident   string
	downloader *attachmentapi.Downloader
	// table is the output's own, if it has one.
	table string
}

func newRig(t *testing.T, settings fake.Settings) *rig {
	in := fake.New(fake.Options{Settings: settings, History: time.Minute})
	r := &rig{incident: in.Insert("incident", nil, fake.At(time.Now()))}
	r.Rig = applytest.NewRig(t, in, func(client *servicenow.Client) apply.Target[message] {
		return attachmentapi.New(client, attachmentapi.Config{Table: r.table, SettleTime: r.Policy.SettleTime})
	})
	return r
}

func run(t *testing.T, name string, files fake.AttachmentSettings, test func(*rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(newRig(t, fake.Settings{Attachments: files})) })
	})
}

func (r *rig) file(name, content string) message {
	return message{Message: r.Message("", "%s", content), Table: "incident", SysID: r.incident, FileName: name}
}

func (r *rig) files(n int) (messages []message) {
	for i := range n {
		messages = append(messages, r.file(fmt.Sprint(i, ".txt"), strings.Repeat("x", i%3)))
	}
	return messages
}

func (r *rig) removal(name string) message {
	m := r.file(name, "")
	m.Operation = attachmentapi.Delete
	return m
}

// stored returns "name=content" for each attachment.
func (r *rig) stored() (files []string) {
	for _, row := range r.In.Rows(attachmentapi.Table) {
		files = append(files, row["file_name"]+"="+string(r.In.Content(row["sys_id"])))
	}
	return files
}

func outcomes(results []apply.Result) (each []apply.Outcome) {
	for _, result := range results {
		each = append(each, result.Outcome)
	}
	return each
}
