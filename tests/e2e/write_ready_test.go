package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestHeldWritesMakeThePipelineUnreadyAndAreNotRepeated(t *testing.T) {
	r := newWriteRig(t)
	noted := r.instance.Insert("incident", fake.Row{})
	refuseBadIncidents(r.instance)
	r.instance.SetAccess("incident", func(a *fake.Access) {
		a.WriteACL = func(attempt fake.Attempt) bool { return attempt.Operation != "insert" }
	})
	r.produce(append(hundredIncidents(map[int]string{9: "breaks Rule 9"}), `{"sys_id":"`+noted+`","work_notes":"once"}`)...)
	p := harness.StartPipeline(t, writeFallback, r.env)
	p.WaitForLog("is held")
	p.WaitUntil("503", func() bool {
		status, _ := p.Get("/ready")
		return status == http.StatusServiceUnavailable
	})
	assert.Zero(t, r.broker.Count(t, "dead"))

	r.instance.SetAccess("incident", func(a *fake.Access) { a.WriteACL = nil })
	dead := r.reports(p, "dead", 1)
	p.WaitReady()
	assert.Len(t, dead, 1)
	assert.Equal(t, 9, dead[0].Source.Offset)
	assert.Len(t, r.instance.Writes("incident", noted), 1)
	assert.Len(t, r.instance.Writes("incident", ""), 100)
}

func TestUnreadyWriterStillStops(t *testing.T) {
	r := newWriteRig(t)
	r.instance.SetAccess("incident", func(a *fake.Access) { a.WriteDenied = true })
	r.produce(hundredIncidents(nil)...)
	p := harness.StartPipeline(t, writeFallback, r.env)
	p.WaitForLog("is held")
	p.WaitUntil("503", func() bool {
		status, _ := p.Get("/ready")
		return status == http.StatusServiceUnavailable
	})
	p.Terminate()
	assert.Zero(t, r.broker.Count(t, "dead"))
}
