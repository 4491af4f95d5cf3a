package applytest

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const partitions = 2

// Simulation feeds messages to a Rig's writer as a Kafka input would, while the instance misbehaves. The test adds the messages,
// calls one of the Run methods, and then holds the instance and each Step's Result against its own model.
type Simulation[M any] struct {
	*Rig[M]
	Dice
	// ErrorOutput takes failed messages. Without it they are nacked.
	ErrorOutput bool
	// DenyWrites takes the right to write away, or gives it back. Settings.RoleRevoked is tried apart from it.
	DenyWrites func(denied bool)
	// Crashes holds how many of the instance's Writes had taken effect at each crash.
	Crashes []int
	// Caught, if set, takes the failures of a run that is meant to fail. Such a run needs a goroutine of its own.
	Caught *[]string

	// pending holds each partition's unacknowledged batches.
	pending [partitions][][]*Step[M]
}

// Step is a message, and what became of it.
type Step[M any] struct {
	Message M
	Result  apply.Result
	// note is what a consumer that gave the message back has left for the next.
	note string
}

// NewSimulation changes the rig's patience, so that bad luck does not pass for a bad record. That has tests of its own.
func NewSimulation[M any](rig *Rig[M], dice Dice) *Simulation[M] {
	rig.Policy.OutageGracePeriod, rig.Retry = 20*time.Minute, servicenow.DefaultRetry
	rig.Retry.MaxAttempts = 30
	return &Simulation[M]{Rig: rig, Dice: dice}
}

// Add appends a message to the partition of its key, now and then in a new batch.
func (s *Simulation[M]) Add(key int, message M) *Step[M] {
	step, batches := &Step[M]{Message: message}, &s.pending[key%partitions]
	if len(*batches) == 0 || s.Chance(0.07) {
		*batches = append(*batches, nil)
	}
	last := &(*batches)[len(*batches)-1]
	*last = append(*last, step)
	return step
}

// Run sends every message through one writer, random faults and an outage.
func (s *Simulation[M]) Run() {
	s.Started()
	s.scheduleTrouble()
	s.finish()
}

// RunWithCrashes is Run with a writer that dies now and then, after which unacknowledged batches come again.
func (s *Simulation[M]) RunWithCrashes() {
	s.Started()
	s.scheduleTrouble()
	for s.Chance(0.4) {
		if done := s.consumeFor(s.UpTo(20 * time.Second)); done {
			break
		}
		s.Stop()
		time.Sleep(10 * time.Second)
		s.Crashes = append(s.Crashes, len(s.In.Writes("", "")))
		s.restartPatiently()
	}
	s.finish()
}

// restartPatiently waits longer than an account stays locked.
func (s *Simulation[M]) restartPatiently() {
	for s.Restart() != nil {
		time.Sleep(20 * time.Minute)
	}
}

func (s *Simulation[M]) finish() {
	require.True(s, s.consumeFor(24*time.Hour), "the stream is held: %q", s.Warnings())
	time.Sleep(time.Minute) // for late commits
	inFlight, held := s.Gauges()
	require.Zero(s, inFlight+held, "the gauges")
}

// consumeFor feeds each partition one batch at a time, and reports whether all are acknowledged.
func (s *Simulation[M]) consumeFor(limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(s.Context(), limit)
	defer cancel()
	var consumers sync.WaitGroup
	for p := range s.pending {
		consumers.Go(func() {
			for ; len(s.pending[p]) > 0; s.pending[p] = s.pending[p][1:] {
				batch := s.pending[p][0]
				results, err := s.writer.Write(ctx, messagesOf(batch), s.deadLetter())
				if err != nil {
					return
				}
				for i, step := range batch {
					step.Result = results[i]
				}
			}
		})
	}
	consumers.Wait()
	return ctx.Err() == nil
}

func (s *Simulation[M]) deadLetter() apply.DeadLetter {
	if s.ErrorOutput {
		return TakeEverything
	}
	return nil
}

func messagesOf[M any](batch []*Step[M]) (messages []M) {
	for _, step := range batch {
		messages = append(messages, step.Message)
	}
	return messages
}

// Errorf is that of the test, unless the failure is Caught.
func (s *Simulation[M]) Errorf(format string, args ...any) {
	if s.Caught == nil {
		s.T.Errorf(format, args...)
		return
	}
	*s.Caught = append(*s.Caught, fmt.Sprintf(format, args...))
}

// FailNow is that of the test, unless the failure is Caught.
func (s *Simulation[M]) FailNow() {
	if s.Caught == nil {
		s.T.FailNow()
	}
	runtime.Goexit()
}
