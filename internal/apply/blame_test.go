package apply_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/fake"
)

func poisoned(req fake.Request) bool { return req.IsWrite() && strings.Contains(string(req.Body), `"bad"`) }

func TestManyMessagesForOneBadRecordAreNoOutage(t *testing.T) {
	for outcome, arrange := range map[apply.Outcome]func(*rig){
		apply.Rejected: func(r *rig) {
			r.access(func(a *fake.Access) { a.WriteACL = func(a fake.Attempt) bool { return a.Row["description"] != "bad" } })
		},
		apply.Unknown: func(r *rig) { failing(poisoned, fake.Fault{Kind: fake.ServerError})(r, true) },
	} {
		run(t, string(outcome), func(r *rig) {
			id := r.in.Insert("incident", fake.Row{})
			arrange(r)
			for range 5 {
				assert.Equal(r, outcome, r.one("patch", `{"sys_id":%q,"description":"bad"}`, id).Outcome)
			}
			assert.Equal(r, apply.Updated, r.one("patch", `{"sys_id":%q,"description":"good"}`, id).Outcome)
		})
	}
}
