package attachmentapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// removal is the apply.Write that deletes every file at an address or, if that has no name, the one with its id.
type removal struct {
	target *Target
	at     address
	// file is the last one that was deleted, or may have been.
	file File
}

func (r *removal) Try(ctx context.Context, sender *apply.Sender) error {
	files, err := r.find(ctx, sender)
	if err != nil {
		return err
	}
	for _, file := range files {
		existed, err := r.target.delete(ctx, sender, r.at, file.SysID)
		if existed || sender.Unconfirmed(apply.VerbDelete) != nil {
			r.file = file
		}
		if err != nil {
			return err
		}
	}
	if len(files) == 0 && sender.Unconfirmed(apply.VerbDelete) != nil {
		sender.Found()
	}
	return nil
}

func (r *removal) find(ctx context.Context, sender *apply.Sender) ([]File, error) {
	if r.at.name == "" {
		return []File{{SysID: r.at.recordID}}, nil
	}
	var found listing
	err := r.target.look(ctx, sender, r.at, func(listed listing) (bool, error) {
		found = listed
		return false, nil // A further file of that name may be slow to show.
	})
	if err != nil || len(found.files) > 0 {
		return found.files, err
	}
	if found.hidden {
		return nil, apply.Denial(errHidden)
	}
	// A report gives the attachment's own id beside its table and name.
	switch file, err := describe(ctx, r.target.client, r.at.recordID); {
	case err == nil && file.Table == r.at.table && r.at.isNamed(file.Name):
		return []File{file}, nil
	case err == nil, servicenow.KindOf(err) == servicenow.KindNotFound:
		return nil, nil
	default:
		return nil, apply.Outage(fmt.Errorf("looking for the attachment: %w", err))
	}
}

func (r *removal) Finish(sent apply.Sent, rejection *apply.Rejection) apply.Result {
	outcome := apply.Deleted
	if r.file.SysID == "" {
		outcome = apply.NotFound
	}
	result := r.target.result(Delete, r.at, r.file, outcome, rejection)
	result.Sent = sent
	return result
}

// delete succeeds for a file that is gone already.
func (t *Target) delete(ctx context.Context, sender *apply.Sender, at address, id string) (existed bool, err error) {
	req := apply.Request{Request: servicenow.Request{Method: http.MethodDelete, Path: apiPath + "/" + id}, Verb: apply.VerbDelete}
	err = sender.Send(ctx, req, func(answer apply.Answer) error {
		if answer.Err == nil && answer.Response.Status != http.StatusNoContent {
			return servicenow.Malformed("a delete was not answered with 204")
		}
		return refusal(answer.Err) // To the sender a 404 is no success, since it shows nothing of the right to delete.
	})
	gone := servicenow.KindOf(err) == servicenow.KindNotFound
	if err != nil && !gone {
		return false, err
	}
	if gone {
		if err := t.confirmGone(ctx, id); err != nil {
			return false, err
		}
		if sender.Unconfirmed(apply.VerbDelete) != nil {
			sender.Found()
		}
	}
	t.recent.note(at, File{SysID: id}, true)
	return !gone, nil
}

// confirmGone rules out the other causes of a 404, after which the file would still be there.
func (t *Target) confirmGone(ctx context.Context, id string) error {
	hidden, err := isHidden(ctx, t.client, id)
	if hidden {
		return apply.Denial(errHidden)
	}
	var files []File
	if err == nil {
		files, _, err = list(ctx, t.client, "table_sys_id="+id, 0, 1)
	}
	switch {
	case err != nil && !servicenow.IsRefusal(err):
		return apply.Outage(fmt.Errorf("making sure that the attachment is gone: %w", err))
	case len(files) > 0 && strings.EqualFold(files[0].RecordID, id):
		return apply.Reject(apply.ClassInvalid, "sys_id is a record's, not an attachment's; to delete its file, give both table and file_name")
	}
	return nil
}
