package kafka

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPublicWordsQuoteNoRecordAndNoPortOfOurOwn(t *testing.T) {
	tooLarge := &rejection{key: []byte("pat"), size: 9, topic: "out", cause: errors.New("too large")}
	for want, err := range map[string]error{
		"held: the output refuses offset 7: the log has the reason":                                     &refusal{7, errors.New(`bad value "pat"`)},
		"held: the output refuses offset 7: cannot write the message (9 bytes) to topic out: too large": &refusal{7, tooLarge},
		"held: read tcp 10.0.0.2:9092: reset":                                                           errors.New("read tcp 10.0.0.1:50226->10.0.0.2:9092: reset"),
	} {
		assert.Equal(t, want, Public(fmt.Errorf("held: %w", err)))
	}
}

func TestOnlyManyRecordsThatAProcessorFailsOnWaitLongForTheirReplay(t *testing.T) {
	assert.Equal(t, 5*time.Second, replayWait(20, 1000, errors.New("refused")))
	assert.Equal(t, 5*time.Second, replayWait(20, 1, ErrProcessing))
	assert.Equal(t, time.Minute, replayWait(20, 1000, ErrProcessing))
	assert.Equal(t, retryWaits.First, replayWait(1, 1000, ErrProcessing))
}
