package starter

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// A person is waiting, so a request is not tried for as long as a pipeline would try it.
const tries, patience = 3, 30 * time.Second

const pauseCheckInterval = 250 * time.Millisecond

// WithClient gives use a client made from the SERVICENOW_ variables, by way of the fields that Write puts into a pipeline.
// Warnings about them go to log. It gives up if the instance asks for a long pause.
func WithClient(ctx context.Context, log io.Writer, use func(context.Context, *servicenow.Client) error) error {
	fields, err := connectionFields()
	if err != nil {
		return err
	}
	var client *servicenow.Client
	config, warnings, err := pipeline.Connection(fields)
	if err == nil {
		config.Retry.MaxAttempts, config.Retry.MaxElapsed = tries, patience
		client, err = servicenow.New(config)
	}
	if err != nil {
		return fmt.Errorf("%w (a field such as auth.password comes from the variable SERVICENOW_PASSWORD)", err)
	}
	defer client.Close()
	for _, warning := range warnings {
		pipeline.Log{To: log}.Warnf("Warning: %s", warning)
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go giveUpOnLongPause(ctx, client, giveUp)
	if err = use(ctx, client); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// giveUpOnLongPause watches until ctx ends, since the client would wait out a Retry-After of an hour in silence.
func giveUpOnLongPause(ctx context.Context, client *servicenow.Client, giveUp context.CancelCauseFunc) {
	for wait.Sleep(ctx, pauseCheckInterval) == nil {
		if pause := time.Until(client.PausedUntil()); pause > patience {
			giveUp(fmt.Errorf("the user has reached the instance's rate limit (HTTP 429); try again in %v", pause.Round(time.Second)))
		}
	}
}
