package kafka

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The text is stored in consumer groups, where other releases read it.
func TestCommitsNameTheirDestinationInAFixedForm(t *testing.T) {
	const stored = "snconnect-into/1:MkU3OEVBNTcwNTJENDM2Qk"
	into := ""
	p := &purpose{into: func() string { return into }, seen: map[string]bool{}}
	for _, metadata := range []string{stored, "", "kgo-5f1c", "snconnect/1:7:AAAA"} {
		p.saw(metadata)
	}
	assert.Empty(t, p.metadata()+p.other(), "until the output has connected")

	into = "MkU3OEVBNTcwNTJENDM2Qk"
	assert.Equal(t, stored, p.metadata())
	assert.Empty(t, p.other())
	assert.Nil(t, parseRemainder(stored, 1))

	into = "staging"
	assert.Equal(t, "MkU3OEVBNTcwNTJENDM2Qk", p.other())
}
