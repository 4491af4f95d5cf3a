package attachmentapi

import (
	"errors"
	"strings"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// limits are known by their words, since their status is not documented.
var limits = []struct{ words, remedy string }{
	{"not an authorized file extension", "rename the file, or add its extension to the property glide.attachment.extensions"},
	{"invalid file type", "give the file the extension and the content_type of what it holds"},
	{"maximum attachment size", "the property com.glide.attachment.max_size sets the limit"},
}

// refusal judges a write's failure as apply.Refusal does, and knows what is particular to files.
func refusal(err error) error {
	failure, ok := errors.AsType[*servicenow.Error](err)
	if !ok {
		return err
	}
	message, detail := failure.Words()
	for _, limit := range limits {
		if strings.Contains(strings.ToLower(message+" "+detail), limit.words) {
			return apply.Reject(apply.ClassRefused, "%w; %s", failure, limit.remedy)
		}
	}
	switch failure.Kind {
	case servicenow.KindNotFound:
		return apply.Reject(apply.ClassNotFound, "%w", failure)
	case servicenow.KindUnknownTable:
		return apply.Reject(apply.ClassInvalid, "%w", failure)
	case servicenow.KindTableDenied:
		// Messages name their own tables, so this may be one message's fault. The Writer weighs it against the others.
		return apply.Denial(failure)
	default:
		return apply.Refusal(err)
	}
}
