package attachmentapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// roomForPage lets a page that stands in for a small file be read, and so be recognised.
const roomForPage = 1 << 20

// damage is a download that is not the file that was described.
type damage struct{ error }

func isDamage(err error) bool {
	_, is := errors.AsType[damage](err)
	return is
}

var errTooLarge = errors.New("the download is above the limit")

// fetch makes one request, and returns only bytes that the file describes. limit bounds a file whose size is not known.
func fetch(ctx context.Context, client *servicenow.Client, file File, limit int64) ([]byte, error) {
	size, sized := file.size()
	resp, err := client.Send(ctx, servicenow.Request{
		Method: http.MethodGet, Path: apiPath + "/" + file.SysID + "/file",
		Download: &servicenow.Download{Size: size}, MaxBytes: limit + roomForPage,
	})
	switch {
	case servicenow.IsInRows(err):
		return nil, errTooLarge
	case err != nil:
		return nil, err
	}
	got := contentOf(resp.Body)
	matches := file.describes(got)
	// Only the API sets that header, but a gateway may drop it.
	proven := matches && file.Hash != "" || resp.Header.Get("X-Attachment-Metadata") != ""
	if !proven && !looksLike(resp, file) {
		if page := client.Classify(resp); page != nil {
			return nil, page
		}
		return nil, damage{client.FailureInside(resp, errors.New("the answer is not of the file's type"))}
	}
	switch {
	case !matches:
		return nil, damage{fmt.Errorf("the download has %s", differences(file, got))}
	case !proven && !sized:
		return nil, damage{errors.New("no hash, size or X-Attachment-Metadata header shows that the download is the file")}
	case got.size > limit:
		return nil, errTooLarge
	}
	return resp.Body, nil
}

// looksLike tells a file from a login page or an error, which could have its size by chance.
func looksLike(resp *servicenow.Response, file File) bool {
	servedAs := func(mediaType string) bool { return strings.HasPrefix(resp.Header.Get("Content-Type"), mediaType) }
	says := func(words string) bool { return bytes.Contains(resp.Body, []byte(words)) }
	switch {
	case servedAs("text/html"):
		return strings.HasPrefix(file.ContentType, "text/html") && !says("login.do") && !says("hibernating")
	case servedAs("application/json"):
		return strings.HasPrefix(file.ContentType, "application/json")
	}
	return true
}
