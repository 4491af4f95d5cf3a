package command

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPermanentFailureIsRepeatedOnlyWhenTheLogDidNotShowIt(t *testing.T) {
	failure := errors.New("table incidnet does not exist")
	for name, tc := range map[string]struct {
		logIsShown bool
		logged     string
		repeated   bool
	}{
		"logged":             {true, "Stopping: table incidnet does not exist", false},
		"log is off":         {false, "Stopping: table incidnet does not exist", true},
		"something else was": {true, "connection refused", true},
	} {
		t.Run(name, func(t *testing.T) {
			reporter := &failureReporter{logIsShown: tc.logIsShown}
			slog.New(reporter).With("label", "input").Error(tc.logged)
			words := reporter.lastWords(nil, failure)
			assert.NotEmpty(t, words)
			assert.Equal(t, tc.repeated, words == failure.Error(), words)
		})
	}
}
