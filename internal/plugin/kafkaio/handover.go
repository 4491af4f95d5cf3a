package kafkaio

import (
	"fmt"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/configread"
)

// HandoverField is the on_handover field of an input.
func HandoverField() *service.ConfigField {
	return service.NewStringAnnotatedEnumField("on_handover", map[string]string{
		"auto": "`give_back` if `snconnect run` finds no `dedupe` and no step that writes to a cache. Otherwise `finish`, with a " +
			"warning; so too where the pipeline cannot be seen whole: under `streams`, `--watcher` or `--templates`, and in another host.",
		"give_back": "Leave them to the next owner, so that no write is repeated or overwritten. They pass the processors again, " +
			"and are lost if one drops what it has seen before.",
		"finish": "Write them. If that outlasts a rebalance or a stop, writes can be repeated and an older state can land last.",
	}).Description("What becomes of messages that wait for a ServiceNow output, or for a topic that cannot be written, " +
		"at a rebalance or a stop.").Default("auto").Advanced()
}

// Survey is what the host has found out about its pipeline, which an input cannot see.
type Survey struct {
	// Remembering names a step that may drop a message on its second pass.
	Remembering string
	// Unseen says why there may be such a step although none was found.
	Unseen string
	// Writer says that there is a ServiceNow output. Any other loses too little by such a step to warn of.
	Writer bool
}

type surveyKey struct{}

// Publish tells the inputs that share res.
func (s Survey) Publish(res *service.Resources) { res.SetGeneric(surveyKey{}, s) }

// Warning says why `on_handover: auto` gives nothing back, and what that costs. It is empty if messages are given back.
func (s Survey) Warning() string {
	const cost = "%s, so at a rebalance or a stop messages are finished rather than given back. If that takes too long, " +
		"ServiceNow writes can be repeated and an older state can land last. Set the input's on_handover to finish to accept that, " +
		"or to give_back if no step drops a message that it has seen before"
	switch {
	case s.Remembering != "":
		return fmt.Sprintf(cost, s.Remembering+" remembers what it has seen")
	case s.Unseen != "":
		return fmt.Sprintf(cost, "a step such as dedupe cannot be ruled out "+s.Unseen)
	}
	return ""
}

// Handover decides whether outputs may give an input's messages back.
type Handover struct {
	choice string
	res    *service.Resources
	warned sync.Once
}

// ReadHandover reads HandoverField.
func ReadHandover(r *configread.Reader) string {
	return r.Choice("on_handover", "auto", "give_back", "finish")
}

// NewHandover takes what ReadHandover returned.
func NewHandover(choice string, res *service.Resources) *Handover {
	return &Handover{choice: choice, res: res}
}

// survey is looked up late, since an input that is a resource can be built before it is published.
func (h *Handover) survey() Survey {
	if published, found := h.res.GetGeneric(surveyKey{}); found {
		return published.(Survey)
	}
	return Survey{Unseen: "in this host"}
}

// announce warns of a step that was found. A mere doubt waits for givesBack, since most outputs never ask.
func (h *Handover) announce() {
	if survey := h.survey(); h.choice == "auto" && survey.Remembering != "" && survey.Writer {
		h.warn()
	}
}

// isSafe reports whether a message may pass the processors a second time.
func (h *Handover) isSafe() bool {
	if h.choice != "auto" {
		return h.choice == "give_back"
	}
	survey := h.survey()
	return survey.Remembering == "" && survey.Unseen == ""
}

// givesBack is isSafe for a ServiceNow output, whose user is warned of what finishing costs.
func (h *Handover) givesBack() bool {
	safe := h.isSafe()
	if !safe && h.choice == "auto" {
		h.warn()
	}
	return safe
}

func (h *Handover) warn() {
	h.warned.Do(func() { h.res.Logger().Warn(h.survey().Warning()) })
}
