package fake

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"time"
)

const attachmentTable = "sys_attachment"

var attachmentTables = []Table{{Name: attachmentTable, Display: "file_name", Columns: columns(`table_name table_sys_id file_name
	content_type size_bytes:integer size_compressed:integer compressed:boolean chunk_size_bytes:integer hash state image_width:integer
	image_height:integer average_image_color`)}}

// The states of an attachment's scan for viruses.
const (
	ScanPending   = "pending"
	ScanAvailable = "available"
	ScanWithheld  = "not_available"
)

// AttachmentSettings are the switches of the Attachment API.
type AttachmentSettings struct {
	NoHash         bool          // new files get neither hash nor state, as encrypted ones do
	ScanTakes      time.Duration // how long a new file is pending; below 0, for ever
	ScanStamps     bool          // the end of a scan moves the row's stamp
	PendingRefused bool          // a file is not served while it is pending
	Infected       string        // a scan withholds a file that has this text in it
	WithheldStatus int           // of the answer for a file that is not served; 0 is 403
	WholeAfter     time.Duration // for so long a new file's row shows, and only half of its content
	SizeWhenWhole  bool          // until then its size is 0 and it has no hash

	ContentLength    bool // a download states its length
	NoMetadataHeader bool // a download lacks X-Attachment-Metadata, as behind a gateway
	CutDownloads     int  // every nth download ends half way, under 200 and with no sign of it; 0 is never
	CutUploads       int  // of every nth upload only half is stored, and the answer describes that; 0 is never
	BytesPerSecond   int  // the speed of each upload and download; 0 is no limit
	BuffersUploads   bool // an upload is taken whole at once, as by a proxy, and only then passed on at that speed

	Extensions    []string // those that are allowed, in lower case; empty allows all, and a name with none
	MaxSize       int      // 0 is 1 GiB
	RefusalStatus int      // of the answer to either; 0 is 400
	MaxNameLength int      // a longer name is cut without a word; 0 is no limit
	RepeatIgnored bool     // an upload of a name and content that the record has makes no second row
}

const maxAttachment = 1 << 30

// files holds the content of sys_attachment's rows.
type files struct {
	byID               map[string]file
	uploads, downloads int
}

type file struct {
	content []byte
	wholeAt time.Time
}

// Attach adds a file to a record as a person would, whatever the limits, and returns its id. values may set any column.
func (in *Instance) Attach(table, id, name string, content []byte, values Row) string {
	defer in.lock()()
	r := in.newAttachment(Row{"table_name": table, "table_sys_id": id, "file_name": name, "content_type": anyBytes}, content)
	r.setAll(values)
	in.storeAttachment(r, content, 0)
	return r.id
}

// SeedAttachments gives each of the records a file of random bytes, and returns their ids. The files share their memory.
func (in *Instance) SeedAttachments(table string, records []string, size int) (ids []string) {
	random := make([]byte, size+len(records))
	_, _ = rand.NewChaCha8([32]byte{}).Read(random) // it cannot fail
	for i, id := range records {
		ids = append(ids, in.Attach(table, id, "file-"+strconv.Itoa(i+1)+".bin", random[i:i+size], nil))
	}
	return ids
}

// Content returns the bytes of an attachment, which the caller must not change.
func (in *Instance) Content(id string) []byte {
	defer in.lock()()
	return in.files.byID[id].content
}

const anyBytes = "application/octet-stream"

// newAttachment returns the row of a file that is whole and not yet scanned.
func (in *Instance) newAttachment(values Row, content []byte) *Record {
	s := in.settings.Attachments
	if name := []rune(values["file_name"]); s.MaxNameLength > 0 && len(name) > s.MaxNameLength {
		values["file_name"] = string(name[:s.MaxNameLength])
	}
	r := in.newRecord(in.mustTable(attachmentTable), values, in.newChange(nil))
	r.setAll(Row{
		"size_bytes": strconv.Itoa(len(content)), "size_compressed": strconv.Itoa(len(content) + 23), "compressed": "true",
		"chunk_size_bytes": "700000",
	})
	if !s.NoHash {
		sum := sha256.Sum256(content)
		r.setAll(Row{"hash": hex.EncodeToString(sum[:]), "state": ScanPending})
	}
	return r
}

// storeAttachment commits each version that the row will go through, and returns the first.
func (in *Instance) storeAttachment(r *Record, content []byte, delay time.Duration) *Record {
	s := in.settings.Attachments
	if in.files.byID == nil {
		in.files.byID = map[string]file{}
	}
	in.files.byID[r.id] = file{content, time.Now().Add(s.WholeAfter)}
	first := r
	if s.SizeWhenWhole && s.WholeAfter > 0 {
		first = nextVersion(r, Row{"size_bytes": "0", "hash": ""}, change{unstamped: true})
		in.changeLater(r.id, s.WholeAfter, Row{"size_bytes": r.Get("size_bytes"), "hash": r.Get("hash")})
	}
	in.commit(transaction{after: first}, delay)
	if r.Get("state") == ScanPending && s.ScanTakes >= 0 {
		in.scan(r.id, content, delay+s.ScanTakes)
	}
	return first
}

func (in *Instance) scan(id string, content []byte, takes time.Duration) {
	s := in.settings.Attachments
	verdict := Row{"state": ScanAvailable}
	if s.Infected != "" && bytes.Contains(content, []byte(s.Infected)) {
		verdict["state"] = ScanWithheld
	}
	if s.ScanStamps {
		in.changeLater(id, takes, verdict)
	} else {
		in.changeLater(id, takes, verdict, Unstamped())
	}
}

func (in *Instance) changeLater(id string, after time.Duration, values Row, options ...ChangeOption) {
	if after == 0 {
		in.update(in.mustTable(attachmentTable), id, values, in.newChange(options))
		return
	}
	time.AfterFunc(after, func() { in.Update(attachmentTable, id, values, options...) })
}

func (in *Instance) attachmentsOf(table, id string) (rows []*Record) {
	t := in.mustTable(attachmentTable)
	t.eachEqual(t.mustColumn("table_sys_id"), id, func(r *Record) {
		if r.Get("table_name") == table {
			rows = append(rows, r)
		}
	})
	return rows
}

// deleteAttachments removes those of a record that is being deleted.
func (in *Instance) deleteAttachments(parent *Record, c change) {
	if len(in.files.byID) == 0 {
		return
	}
	for _, r := range in.attachmentsOf(parent.class.Name, parent.id) {
		in.delete(in.lockRow(r.class, r.id), c)
	}
}

func (s AttachmentSettings) maxSize() int { return cmp.Or(s.MaxSize, maxAttachment) }
