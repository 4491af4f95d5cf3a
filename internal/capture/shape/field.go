package shape

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// field is one member of a row. Each part is JSON and points into the row. Only link can be nil.
type field struct{ name, value, label, link []byte }

// fieldReader reads rows without allocating.
type fieldReader struct {
	row    []byte
	buffer bytes.Buffer
	dec    jsontext.Decoder
}

var lenient = servicenow.NewDecoder(nil).Options()

func (r *fieldReader) open(row []byte) error {
	r.row, r.buffer = row, *bytes.NewBuffer(row)
	r.dec.Reset(&r.buffer, lenient)
	token, err := r.dec.ReadToken()
	if err == nil && token.Kind() != '{' {
		return errors.New("it starts with " + token.Kind().String())
	}
	return err
}

func (r *fieldReader) more() bool { return r.dec.PeekKind() == '"' }

func (r *fieldReader) close() error {
	_, err := r.dec.ReadToken()
	return err
}

// next returns a slice of the row, since the decoder's own is good only until its next call.
func (r *fieldReader) next() ([]byte, error) {
	value, err := r.dec.ReadValue()
	end := int(r.dec.InputOffset())
	return r.row[end-len(value) : end], err
}

func (r *fieldReader) read(f *field) (err error) {
	*f = field{}
	if f.name, err = r.next(); err != nil {
		return err
	}
	if r.dec.PeekKind() == '{' {
		err = r.readParts(f)
	} else {
		f.value, err = r.next()
	}
	if f.label == nil {
		f.label = f.value
	}
	return err
}

func (r *fieldReader) readParts(f *field) error {
	if _, err := r.dec.ReadToken(); err != nil {
		return err
	}
	start := r.dec.InputOffset() - 1
	for r.more() {
		name, err := r.next()
		if err != nil {
			return err
		}
		part, err := r.next()
		if err != nil {
			return err
		}
		switch string(name) {
		case `"value"`:
			f.value = part
		case `"display_value"`:
			f.label = part
		case `"link"`:
			if !isEmpty(part) {
				f.link = part
			}
		}
	}
	err := r.close()
	if f.value == nil { // An object of some other kind is kept whole.
		f.value = r.row[start:r.dec.InputOffset()]
	}
	return err
}
