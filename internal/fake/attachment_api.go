package fake

import (
	"bytes"
	"cmp"
	"net/http"
	pathpkg "path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// IsUpload reports whether the request sends an attachment's content.
func (r Request) IsUpload() bool { return r.api == "attachment" && r.Method == http.MethodPost }

// IsDownload reports whether the request asks for an attachment's content.
func (r Request) IsDownload() bool {
	return r.api == "attachment" && r.Method == http.MethodGet && r.ID != "" && strings.HasSuffix(r.Path, "/file")
}

func (in *Instance) attachmentAPI(req *Request, fault Fault) *answer {
	defer in.lock()()
	t := in.table(attachmentTable)
	switch {
	case t == nil:
		return failure(http.StatusBadRequest, "Requested URI does not represent any resource", "")
	case t.access.Denied || in.settings.RoleRevoked:
		return failure(http.StatusForbidden, "User Not Authorized", "User is unauthorized to access table: "+attachmentTable)
	case req.IsUpload() && req.ID == "file":
		return in.upload(t, req, fault)
	case req.Method == http.MethodDelete:
		return in.write(t, req, fault)
	case req.Method != http.MethodGet:
		return failure(http.StatusMethodNotAllowed, "Method not Supported", req.Method+" method not supported for API")
	case req.IsDownload():
		return in.download(t, req)
	case req.ID != "":
		return in.getByID(t, req, fault)
	}
	if !req.Params.Has("sysparm_limit") {
		req.Limit = 1000
	}
	req.Fields = nil // this API takes no sysparm_fields
	return in.list(t, req, fault)
}

func (in *Instance) upload(t *table, req *Request, fault Fault) *answer {
	s, content := in.settings.Attachments, req.Body
	values := Row{
		"table_name": req.Params.Get("table_name"), "table_sys_id": req.Params.Get("table_sys_id"),
		"file_name": req.Params.Get("file_name"), "content_type": req.Header.Get("Content-Type"),
	}
	if refused := in.refuseUpload(values, len(content)); refused != nil {
		return refused
	}
	if in.files.uploads++; s.CutUploads > 0 && in.files.uploads%s.CutUploads == 0 {
		content = content[:len(content)/2]
	}
	r := in.newAttachment(values, content)
	in.sign(r, "sys_created_by", "sys_updated_by")
	if refused := t.applyRules(operationInsert, r, Row{}); refused != nil {
		return refused
	}
	for _, old := range in.attachmentsOf(values["table_name"], values["table_sys_id"]) {
		repeats := old.Get("file_name") == r.Get("file_name") && bytes.Equal(in.files.byID[old.id].content, content)
		if beingDeleted := t.store.open[in.collation.fold(old.id)]; s.RepeatIgnored && repeats && !beingDeleted {
			return attachmentAnswer(old, req)
		}
	}
	r = in.storeAttachment(r, content, fault.CommitDelay)
	in.logWrite(Write{Seq: req.Seq, Operation: operationInsert, Table: t.Name, ID: r.id, Values: values})
	return attachmentAnswer(r, req)
}

func (in *Instance) refuseUpload(values Row, size int) *answer {
	for _, name := range []string{"table_name", "table_sys_id", "file_name", "content_type"} {
		if values[name] == "" {
			return failure(http.StatusBadRequest, "Missing parameter: "+name, "")
		}
	}
	t := in.table(strings.TrimPrefix(values["table_name"], "ZZ_YY"))
	if t == nil {
		return failure(http.StatusBadRequest, "Invalid table "+values["table_name"], "")
	}
	s, parent := in.settings.Attachments, t.find(values["table_sys_id"])
	extension := strings.ToLower(strings.TrimPrefix(pathpkg.Ext(values["file_name"]), "."))
	switch status := cmp.Or(s.RefusalStatus, http.StatusBadRequest); {
	case t.access.Denied:
		return failure(http.StatusForbidden, "User Not Authorized", "User is unauthorized to access table: "+t.Name)
	case parent == nil || parent.hidden():
		return notFound()
	case t.access.WriteDenied || t.access.WriteACL != nil && !t.access.WriteACL(Attempt{operationUpdate, parent.Row()}):
		return refusal("ACL Exception Insert Failed due to security constraints")
	case len(s.Extensions) > 0 && !slices.Contains(s.Extensions, extension):
		return failure(status, extension+" is not an authorized file extension", "")
	case size > s.maxSize():
		return failure(status, "The file exceeds the maximum attachment size", "")
	}
	return nil
}

func attachmentAnswer(r *Record, req *Request) *answer {
	a := jsonAnswer(http.StatusCreated, slices.Concat([]byte(`{"result":`), attachmentJSON(r, req), []byte("}")))
	a.header.Set("Location", req.origin+"/api/now/attachment/"+r.id+"/file")
	return a
}

func attachmentJSON(r *Record, req *Request) []byte {
	row := r.Row()
	row["download_link"] = req.origin + "/api/now/attachment/" + r.id + "/file"
	encoded, _ := json.Marshal(row, json.Deterministic(true)) // a name that is not UTF-8 leaves it empty
	return encoded
}

func (in *Instance) download(t *table, req *Request) *answer {
	s, r := in.settings.Attachments, t.find(req.ID)
	switch {
	case r == nil || r.hidden():
		return notFound()
	case r.Get("state") == ScanWithheld, r.Get("state") == ScanPending && s.PendingRefused:
		return failure(cmp.Or(s.WithheldStatus, http.StatusForbidden), "The file did not pass its security scan", "")
	case !accepts(req.Header.Get("Accept"), r.Get("content_type")):
		return failure(http.StatusNotAcceptable, "The file's type is not acceptable", "")
	}
	stored := in.files.byID[r.id]
	content := stored.content
	if in.files.downloads++; time.Now().Before(stored.wholeAt) || s.CutDownloads > 0 && in.files.downloads%s.CutDownloads == 0 {
		content = content[:len(content)/2]
	}
	a := typedAnswer(http.StatusOK, r.Get("content_type"), bytes.Clone(content)) // an answer's body is reused
	a.isFile, a.bytesPerSecond = true, s.BytesPerSecond
	if !s.NoMetadataHeader {
		a.header.Set("X-Attachment-Metadata", string(attachmentJSON(r, req)))
	}
	if s.ContentLength {
		a.header.Set("Content-Length", strconv.Itoa(len(content)))
	} else {
		a.header.Set("Transfer-Encoding", "chunked")
	}
	return a
}

func accepts(accept, contentType string) bool {
	contentType, _, _ = strings.Cut(contentType, ";")
	return slices.ContainsFunc(strings.Split(cmp.Or(accept, "*/*"), ","), func(pattern string) bool {
		matched, _ := pathpkg.Match(strings.TrimSpace(pattern), contentType)
		return matched || pattern == "*/*"
	})
}
