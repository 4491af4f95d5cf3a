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

// fetch makes one request, and returns only bytes that the file describes. limit bounds a file whose size is not known.
func fetch(ctx context.Context, client *servicenow.Client, file File, limit int64) ([]byte, error) {
	size, _ := file.size()
	resp, err := client.Send(ctx, servicenow.Request{
		Method: http.MethodGet, Path: apiPath + "/" + file.SysID + "/file",
		Download: &servicenow.Download{Size: size}, MaxBytes: limit + roomForPage,
	})
	switch {
	case servicenow.IsInRows(err):
		return nil, damage{fmt.Errorf("more than %d bytes came", limit)}
	case err != nil:
		return nil, err
	}
	got := contentOf(resp.Body)
	matches := file.describes(got)
	if matches && (file.Hash != "" || namesFile(resp, file) || looksLike(resp, file)) {
		return resp.Body, nil
	}
	if page := client.Classify(resp); page != nil && !namesFile(resp, file) {
		return nil, page
	}
	if matches {
		return nil, damage{errors.New("no hash and no X-Attachment-Metadata header shows that the download is the file")}
	}
	return nil, damage{fmt.Errorf("the download has %s", differences(file, got))}
}

// namesFile reports whether the API has said that the answer is the file. A gateway may drop that header.
func namesFile(resp *servicenow.Response, file File) bool {
	return strings.Contains(resp.Header.Get("X-Attachment-Metadata"), file.SysID)
}

// looksLike is for when only its size speaks for an answer, which a login page or an error could have by chance.
func looksLike(resp *servicenow.Response, file File) bool {
	_, sized := file.size()
	servedAs := func(mediaType string) bool { return strings.HasPrefix(resp.Header.Get("Content-Type"), mediaType) }
	says := func(words string) bool { return bytes.Contains(resp.Body, []byte(words)) }
	for _, mediaType := range []string{"text/html", "application/json"} {
		if servedAs(mediaType) && (!strings.HasPrefix(file.ContentType, mediaType) || says("login.do") || says("hibernating")) {
			return false
		}
	}
	return sized
}
