package command

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCreateIsSeenAfterGlobalFlags(t *testing.T) {
	for line, want := range map[string]bool{
		"create": true, "--log.level info create servicenow_table//kafka_franz": true, "--log.level=info --chilled create": true,
		"run create": false, "-c create": false, "--log.level info lint create": false, "": false,
	} {
		assert.Equal(t, want, isCreate(strings.Fields("snconnect "+line)), line)
	}
}
