package attachmentprocessor

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/plugin/meta"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
)

func start(t *testing.T) (*fake.Instance, *processor) {
	in := fake.New(fake.Options{})
	server := in.Serve()
	t.Cleanup(server.Close)
	parsed, err := Spec().ParseYAML(fmt.Sprintf("{url: %q, auth: {username: %s, password: %s}, max_size: 100B, max_response_bytes: 1KiB}",
		server.URL, fake.Username, fake.Password), nil)
	require.NoError(t, err)
	p, err := New(parsed, service.MockResources())
	require.NoError(t, err)
	t.Cleanup(func() { _ = p.Close(context.Background()) })
	return in, p.(*processor)
}

func row(body string, metadata ...string) *service.Message {
	msg := service.NewMessage([]byte(body))
	for i := 0; i < len(metadata); i += 2 {
		msg.MetaSetMut(metadata[i], metadata[i+1])
	}
	return msg
}

func TestEachMessageKeepsItsPlaceAndFailsAlone(t *testing.T) {
	in, p := start(t)
	id, failed := in.Attach("incident", "a", "../a.txt", []byte("file"), nil), row("failed")
	failed.SetError(errors.New("earlier"))
	batch := service.MessageBatch{
		row("gone", meta.SysID, "b"), row("row", meta.SysID, id, meta.Schema, "of the row"), row("no id"),
		row("deleted", meta.SysID, "c", meta.Operation, "delete"), row("", meta.Tombstone, "true"), failed,
		row("incident", meta.SysID, "a", meta.Table, "incident"),
	}
	out, err := p.ProcessBatch(t.Context(), batch)
	require.NoError(t, err)
	var got []string
	for _, msg := range out[0] {
		body, _ := msg.AsBytes()
		got = append(got, fmt.Sprintf("%s,%s,%t", body, writeoutput.MetaText(msg, meta.ErrorClass), msg.GetError() != nil))
	}
	assert.Equal(t, []string{
		"gone,not_found,true", "file,,false", "no id,invalid,true", "deleted,,false", ",,false", "failed,,true", "incident,invalid,true",
	}, got)
	for key, want := range map[string]string{meta.FileName: "../a.txt", meta.SafeFileName: "_._a.txt", meta.SizeBytes: "4", meta.Schema: ""} {
		assert.Equal(t, want, writeoutput.MetaText(out[0][1], key), key)
	}
	original, _ := batch[1].AsBytes()
	assert.Equal(t, "row", string(original), "an input that keeps its batch must not keep the files")
}

func TestAHeldDownloadShowsAndCanBeRejected(t *testing.T) {
	in, p := start(t)
	in.Set(func(s *fake.Settings) { s.RoleRevoked = true })
	done := make(chan []service.MessageBatch)
	go func() {
		out, _ := p.ProcessBatch(t.Context(), service.MessageBatch{row("row", meta.SysID, "a")})
		done <- out
	}()
	require.Eventually(t, func() bool { return len(p.watch.holds.Held()) == 1 }, time.Minute, 5*time.Millisecond)
	assert.Contains(t, p.watch.holds.Held()[0].Reason, "may not access the table")
	assert.Equal(t, 1, p.watch.holds.RejectHeld(t.Context()))
	assert.ErrorContains(t, (<-done)[0][0].GetError(), "rejected on request")
}

func TestARowWeighsWhatItsFileWill(t *testing.T) {
	_, p := start(t)
	for msg, want := range map[*service.Message]int64{
		row(`{"size_bytes":"7"}`): 7, row(`{"size_bytes":7}`): 7, row(`{"size_bytes":{"display_value":"7 B","value":"7"}}`): 7,
		row(`{"size_bytes":"101"}`): 0, row(`{"size_bytes":""}`): 100, row(`{}`): 100, row("\x00avro"): 100,
		row(`{}`, meta.Table, "incident"): 0, row(`{}`, meta.Operation, "delete"): 0,
	} {
		body, _ := msg.AsBytes()
		assert.Equal(t, want, p.conf.weigh(msg), "%s", body)
	}
}
