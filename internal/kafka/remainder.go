package kafka

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	// maxMetadataBytes is the default of a broker's offset.metadata.max.bytes.
	maxMetadataBytes = 4096
	// maxInflatedBytes is more than deflate can pack into maxMetadataBytes.
	maxInflatedBytes = 4 << 20
)

// remainder says which of a partition's records before end are still to be delivered. Keys are written in parallel, so
// a batch that is cut short is done beyond its first open record, which an offset alone cannot say. It is stored in the
// commit's metadata. It is replaced and never changed, and nil means that nothing beyond the offset is done.
type remainder struct {
	open []openRecord // by offset
	end  int64
}

type openRecord struct {
	offset int64
	note   string // from the output that gave it back, for the one that gets it next
}

// after returns the remainder once all records before next are done but for open, and the offset to commit with it.
func (r *remainder) after(next int64, open []openRecord) (_ *remainder, offset int64) {
	offset, end := next, next
	if len(open) > 0 {
		offset = open[0].offset
	}
	if r != nil && r.end > next {
		from, _ := r.find(next)
		open, end = slices.Concat(open, r.open[from:]), r.end
	}
	for len(open) > 0 && open[len(open)-1] == (openRecord{offset: end - 1}) {
		open, end = open[:len(open)-1], end-1
	}
	if end <= offset {
		return nil, offset
	}
	return &remainder{open, end}, offset
}

func (r *remainder) find(offset int64) (int, bool) {
	return slices.BinarySearchFunc(r.open, offset, func(o openRecord, offset int64) int { return cmp.Compare(o.offset, offset) })
}

func (r *remainder) isDone(offset int64) bool {
	_, open := r.find(offset)
	return offset < r.end && !open
}

func (r *remainder) note(offset int64) string {
	if r != nil {
		if i, open := r.find(offset); open {
			return r.open[i].note
		}
	}
	return ""
}

// metadataPrefix names the offset, so that a tool that moves a commit and keeps its metadata cannot make us skip records.
func metadataPrefix(offset int64) string { return fmt.Sprintf("snconnect/1:%d:", offset) }

// metadata describes as much as fits. What follows is then delivered again, in order.
func (r *remainder) metadata(offset int64) (text string, whole bool) {
	for part := *r; ; {
		if text = metadataPrefix(offset) + part.encode(offset); len(text) <= maxMetadataBytes {
			return text, part.end == r.end
		}
		kept := len(part.open) * 3 / 4
		part = remainder{part.open[:kept], part.open[kept].offset}
	}
}

// encode lists, for each open record, its distance from the one before and its note, and then the distance to the end.
func (r *remainder) encode(offset int64) string {
	var plain []byte
	for _, o := range r.open {
		plain = binary.AppendUvarint(plain, uint64(o.offset-offset))
		plain = append(binary.AppendUvarint(plain, uint64(len(o.note))), o.note...)
		offset = o.offset + 1
	}
	plain = binary.AppendUvarint(plain, uint64(r.end-offset))
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.DefaultCompression) // It fails only for a bad level, and a Buffer never does.
	_, _ = w.Write(plain)
	_ = w.Close()
	return base64.RawStdEncoding.EncodeToString(packed.Bytes())
}

// parseRemainder returns nil for metadata that is not ours, is damaged, or was made for another offset.
func parseRemainder(metadata string, offset int64) *remainder {
	text, ours := strings.CutPrefix(metadata, metadataPrefix(offset))
	if !ours {
		return nil
	}
	packed := base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(text))
	plain, err := io.ReadAll(io.LimitReader(flate.NewReader(packed), maxInflatedBytes))
	if err != nil {
		return nil
	}
	r, rest := &remainder{}, bytes.NewBuffer(plain)
	for {
		distance, err := binary.ReadUvarint(rest)
		at := offset + int64(distance)
		if err != nil || at < offset {
			return nil
		}
		if rest.Len() == 0 {
			r.end = at
			return r
		}
		size, err := binary.ReadUvarint(rest)
		if err != nil || size > uint64(rest.Len()) {
			return nil
		}
		r.open, offset = append(r.open, openRecord{at, string(rest.Next(int(size)))}), at+1
	}
}
