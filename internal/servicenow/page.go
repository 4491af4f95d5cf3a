package servicenow

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
)

// Row is one record of a page.
type Row struct {
	// JSON is the object exactly as served. It points into the page's body.
	JSON []byte
	// Keys holds the stored value of each of ListRequest.Keys; "" when it is empty or absent.
	Keys    []string
	present uint64
}

// Has reports whether the row has the field ListRequest.Keys[i]. One that ACLs deny is absent, not empty.
func (r Row) Has(i int) bool { return r.present&(1<<i) != 0 }

// NewDecoder reads JSON that came from an instance. The defaults are four times slower, and would refuse a whole page
// for one broken character in one comment.
func NewDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// cancellationTail is how far from the end of broken JSON the instance's error is looked for.
const cancellationTail = 1024

var (
	errNotAPage    = errors.New(`it is not of the form {"result":[records]}`)
	errTooManyRows = errors.New("it has more rows than were asked for")
)

const breaksOff = "the instance's answer breaks off"

// parsePage accepts only a complete {"result":[objects]} with no error beside it. It stops at the first row past
// limit, since each costs memory however small it is.
func parsePage(body []byte, keys []string, limit int) ([]Row, *Error) {
	p := pageParser{body: body, keys: keys, limit: limit, dec: NewDecoder(body)}
	err := p.parse()
	switch {
	case isCancellation(p.complaint), p.complaint != "" && (p.stray || len(p.rows) > 0):
		return nil, &Error{Kind: KindTooBig, Status: http.StatusOK, Sent: true, Message: p.complaint, what: "the instance cancelled the transaction"}
	case p.complaint != "":
		failure := Malformed("it reports an error")
		failure.Status, failure.Message = http.StatusOK, p.complaint
		return nil, failure
	case errors.Is(err, io.ErrUnexpectedEOF), err == nil && p.stray:
		// This is how a cancellation looks when it comes with no message.
		return nil, &Error{Kind: KindTooBig, Sent: true, what: breaksOff}
	case err != nil && endsInFailure(body[max(0, len(body)-cancellationTail):]):
		return nil, &Error{Kind: KindTooBig, Sent: true, what: "the instance cancelled the transaction in the middle of its answer"}
	case errors.Is(err, errTooManyRows):
		failure := Malformed(err.Error())
		failure.remedy = "make any proxy or gateway pass sysparm_limit on"
		return nil, failure
	case err != nil && p.inRow && bytes.HasSuffix(bytes.TrimSpace(body), []byte("]}")):
		failure := Malformed("a row in it is not valid JSON")
		failure.InRows = true
		return nil, failure
	case errors.Is(err, io.EOF):
		return nil, Malformed("it is empty")
	case err != nil:
		return nil, Malformed(errNotAPage.Error())
	}
	return p.rows, nil
}

type pageParser struct {
	body      []byte
	keys      []string
	limit     int
	inRow     bool // parsing stopped inside a row
	dec       *jsontext.Decoder
	rows      []Row
	values    []string // backs every row's Keys
	stray     bool     // result held something other than a record
	complaint string
}

func (p *pageParser) parse() error {
	if err := p.expect('{'); err != nil {
		return err
	}
	results := 0
	for p.dec.PeekKind() == '"' {
		name, err := p.dec.ReadToken()
		if err != nil {
			return err
		}
		switch name.String() {
		case "result":
			results++
			err = p.parseResult()
		case "error":
			err = p.parseComplaint()
		case "status":
			var status jsontext.Value
			if status, err = p.dec.ReadValue(); string(status) == `"failure"` && p.complaint == "" {
				p.complaint = "status: failure"
			}
		default:
			err = p.dec.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	if err := p.expect('}'); err != nil {
		return err
	}
	if results != 1 || len(bytes.Trim(p.body[p.dec.InputOffset():], " \t\r\n")) > 0 {
		return errNotAPage
	}
	return nil
}

func (p *pageParser) expect(kind jsontext.Kind) error {
	token, err := p.dec.ReadToken()
	if err == nil && token.Kind() != kind {
		return errNotAPage
	}
	return err
}

func (p *pageParser) parseComplaint() error {
	value, err := p.dec.ReadValue()
	if err != nil {
		return err
	}
	var complaint struct {
		Message string `json:"message"`
	}
	if json.Unmarshal(value, &complaint) != nil || complaint.Message == "" {
		complaint.Message = "error: " + string(value)
	}
	p.complaint = complaint.Message
	return nil
}

func (p *pageParser) parseResult() error {
	if err := p.expect('['); err != nil {
		return err
	}
	for {
		var err error
		switch p.dec.PeekKind() {
		case ']':
			return p.expect(']')
		case '{':
			if len(p.rows) == p.limit {
				return errTooManyRows
			}
			err = p.parseRow()
			p.inRow = err != nil
		default:
			p.stray = true
			err = p.dec.SkipValue()
		}
		if err != nil {
			return err
		}
	}
}

func (p *pageParser) parseRow() error {
	if err := p.expect('{'); err != nil {
		return err
	}
	start := p.dec.InputOffset() - 1
	if len(p.values) < len(p.keys) {
		p.values = make([]string, len(p.keys)*min(4*(len(p.rows)+1), 256))
	}
	row := Row{Keys: p.values[:len(p.keys):len(p.keys)]}
	p.values = p.values[len(p.keys):]

	for p.dec.PeekKind() == '"' {
		name, err := p.dec.ReadValue()
		if err != nil {
			return err
		}
		key := -1
		for i, wanted := range p.keys {
			if string(name[1:len(name)-1]) == wanted {
				key = i
				break
			}
		}
		value, err := p.dec.ReadValue()
		if err != nil {
			return err
		}
		if key >= 0 {
			row.Keys[key] = StoredValue(value)
			row.present |= 1 << key
		}
	}
	if err := p.expect('}'); err != nil {
		return err
	}
	end := p.dec.InputOffset()
	row.JSON = p.body[start:end:end]
	p.rows = append(p.rows, row)
	return nil
}

// StoredValue returns a field's stored value from any of its forms: a string, or an object with a "value".
// The field must be valid JSON.
func StoredValue(field jsontext.Value) string {
	switch field.Kind() {
	case '"':
		if !bytes.ContainsRune(field, '\\') {
			return string(field[1 : len(field)-1])
		}
		text, _ := jsontext.AppendUnquote(nil, field) // It replaces invalid UTF-8, and only then reports it.
		return string(text)
	case '{':
		for name, value := range Members(field) {
			if name == "value" {
				return StoredValue(value)
			}
		}
		return ""
	case 'n', '[':
		return ""
	default:
		return string(field)
	}
}
