package attachmentapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// maxDamaged is how often the instance may store other bytes than it was sent before the message is rejected.
const maxDamaged = 3

// upload is the apply.Write that stores a file, unless its record has it.
type upload struct {
	target      *Target
	at          address
	contentType string
	body        []byte

	content content
	// file is the attachment that was found or made. Until there is an outcome, it is one that did not describe the content.
	file    File
	outcome apply.Outcome
	damaged int
}

func (u *upload) Try(ctx context.Context, sender *apply.Sender) error {
	if u.content.hash == "" {
		u.content = contentOf(u.body)
	}
	for u.outcome == "" {
		step := u.store
		if u.file.SysID != "" {
			step = u.mend
		}
		if err := step(ctx, sender); err != nil {
			return err
		}
	}
	u.file.Hash = u.content.hash
	if u.outcome == apply.Created {
		u.target.recent.note(u.at, u.file, false)
	}
	return nil
}

func (u *upload) store(ctx context.Context, sender *apply.Sender) error {
	var hidden bool
	err := u.target.look(ctx, sender, u.at, func(listed listing) (bool, error) {
		hidden = listed.hidden
		return u.findAmong(ctx, listed.files)
	})
	found, unconfirmed := u.file.SysID != "", sender.Unconfirmed(apply.VerbCreate)
	switch {
	case err != nil:
		return err
	case found && unconfirmed != nil:
		sender.Found()
		u.outcome = apply.Created
	case found:
		u.outcome = apply.Duplicate
	case hidden && unconfirmed != nil && unconfirmed.MayHaveRun:
		return apply.Reject(apply.ClassUnknown, "the file may or may not have been stored, since its answer was lost and %w", errHidden)
	case hidden && u.at.hasPlainName():
		return apply.Denial(errHidden)
	default:
		return u.send(ctx, sender)
	}
	return nil
}

func (u *upload) findAmong(ctx context.Context, files []File) (found bool, err error) {
	for _, file := range files {
		found = file.describes(u.content)
		if found && file.Hash == "" {
			if found, err = u.mayHoldContent(ctx, file); err != nil {
				return false, err
			}
		}
		if found {
			u.file = file
			break
		}
	}
	return found, nil
}

// mayHoldContent is for a file with no hash and no other size. Another version can have that size too, and taking it for
// this one would lose a file. Where its bytes cannot be had whole, the size decides.
func (u *upload) mayHoldContent(ctx context.Context, file File) (bool, error) {
	client := u.target.client
	var stored []byte
	err := wait.Retry(ctx, client.Backoff(), func() (err error) {
		stored, err = fetch(ctx, client, file, u.content.size)
		return err
	}, func(failure wait.Failure) bool { return isDamage(failure.Err) && !client.RetryPolicy().Spent(failure) })
	if err == nil {
		return contentOf(stored) == u.content, nil
	}
	if isDamage(err) || servicenow.IsRefusal(err) {
		_, err = describe(ctx, client, file.SysID) // It may have been deleted just now, or the user have lost a role.
	}
	switch _, sized := file.size(); {
	case err == nil:
		return sized, nil
	case errors.Is(err, errTooLarge), servicenow.KindOf(err) == servicenow.KindNotFound:
		return false, nil
	default:
		return false, apply.Outage(fmt.Errorf("comparing the record's file of the same name: %w", err))
	}
}

func (u *upload) send(ctx context.Context, sender *apply.Sender) error {
	req := servicenow.Request{
		Method: http.MethodPost, Path: apiPath + "/file", Body: u.body, ContentType: u.contentType,
		Query: url.Values{"table_name": {u.at.table}, "table_sys_id": {u.at.recordID}, "file_name": {u.at.name}},
	}
	return sender.Send(ctx, apply.Request{Request: req, Verb: apply.VerbCreate}, func(answer apply.Answer) (err error) {
		if answer.Err != nil {
			return u.target.uploadRefusal(ctx, u.at, answer.Err)
		}
		if u.file, err = fileIn(answer.Response); err != nil {
			return refusal(u.target.client.FailureInside(answer.Response, err))
		}
		if u.file.describes(u.content) {
			u.outcome = apply.Created
		}
		return nil
	})
}

// mend follows an answer that did not describe the content. The row may not have been whole yet; if it stays wrong, it goes.
func (u *upload) mend(ctx context.Context, sender *apply.Sender) error {
	if err := sender.AwaitVisible(ctx, time.Now()); err != nil {
		return err
	}
	file, err := describe(ctx, u.target.client, u.file.SysID)
	switch {
	case err == nil && file.describes(u.content):
		u.file, u.outcome = file, apply.Created
		return nil
	case err != nil && servicenow.KindOf(err) != servicenow.KindNotFound:
		return apply.Outage(fmt.Errorf("reading what was stored: %w", err))
	}
	if _, err := u.target.delete(ctx, sender, u.at, u.file.SysID); err != nil {
		return err
	}
	wrong := differences(u.file, u.content)
	u.file = File{}
	if u.damaged++; u.damaged == maxDamaged {
		return apply.Reject(apply.ClassRefused, "the file was stored wrongly %d times, and deleted again: it has %s; "+
			"look for a proxy or a business rule that alters uploads", u.damaged, wrong)
	}
	return nil
}

func (u *upload) Finish(sent apply.Sent, rejection *apply.Rejection) apply.Result {
	result := u.target.result(Upload, u.at, u.file, u.outcome, rejection)
	result.Sent = sent
	result.Request = nil // It is the file, and a report has room only for JSON.
	if rejection == nil && u.file.Name != "" && u.file.Name != u.at.name {
		result.Dropped = []string{"file_name"}
	}
	return result
}
