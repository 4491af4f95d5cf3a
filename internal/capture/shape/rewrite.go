package shape

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const maxQuotedValue = 100

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// rewriter makes one pass over one page.
type rewriter struct {
	conf   *Config
	layout *layout // nil in raw mode
	fields fieldReader
	out    []byte

	// news is what the layout did not provide for. Unless it is empty, the bodies are incomplete.
	news sightings
	// mismatch is set by a field that the dictionary lacks, or a value that contradicts it.
	mismatch bool
}

func (w *rewriter) page(rows [][]byte) (Result, error) {
	buffer := scratch.Get().(*[]byte)
	w.out = (*buffer)[:0]
	defer func() {
		*buffer = w.out
		scratch.Put(buffer)
	}()

	result := Result{Bodies: make([][]byte, len(rows))}
	for i, row := range rows {
		start := len(w.out)
		misfits, err := w.row(row)
		if err != nil {
			return Result{}, fmt.Errorf("table %s: row %d of the page is not a JSON object: %w", w.conf.Table, i+1, err)
		}
		result.Bodies[i] = w.out[start:]
		if misfits != nil {
			if result.Errs == nil {
				result.Errs = make([]error, len(rows))
			}
			result.Errs[i] = fmt.Errorf("table %s, row %s: %s; the body keeps the text. Correct the record, or give the field "+
				"a type that fits, such as string, under types", w.conf.Table, rowName(row, i), strings.Join(misfits, "; "))
		}
	}
	// Bodies live until they are acknowledged, so they move to one block with no room to spare.
	block := bytes.Clone(w.out)
	for i, body := range result.Bodies {
		result.Bodies[i], block = block[:len(body):len(body)], block[len(body):]
	}
	return result, nil
}

func (w *rewriter) row(row []byte) (misfits []string, err error) {
	if err := w.fields.open(row); err != nil {
		return nil, err
	}
	w.out = append(w.out, '{')
	var f field
	for first := true; w.fields.more(); first = false {
		if err := w.fields.read(&f); err != nil {
			return nil, err
		}
		if !first {
			w.out = append(w.out, ',')
		}
		w.out = append(append(w.out, f.name...), ':')
		if w.layout == nil {
			w.writeLabel(&f)
		} else if misfit := w.writeFlat(&f); misfit != "" {
			misfits = append(misfits, misfit)
		}
	}
	w.out = append(w.out, '}')
	return misfits, w.fields.close()
}

// writeLabel writes what the instance sends under sysparm_display_value=true.
func (w *rewriter) writeLabel(f *field) {
	if f.link == nil || !w.conf.ReferenceLinks {
		w.out = append(w.out, f.label...)
		return
	}
	w.out = append(append(w.out, `{"display_value":`...), f.label...)
	w.out = append(append(append(w.out, `,"link":`...), f.link...), '}')
}

// writeFlat writes a field and its siblings. If the value does not fit, it says why.
func (w *rewriter) writeFlat(f *field) (misfit string) {
	name := unquoted(f.name)
	c := w.layout.columns[string(name)]
	linked := f.link != nil && w.conf.ReferenceLinks
	if c == nil || (linked && c.linkKey == nil) {
		if w.news == nil {
			w.news = sightings{}
		}
		w.news[string(name)] = linked || w.news[string(name)]
		return ""
	}
	w.mismatch = w.mismatch || c.guessed

	switch {
	case w.conf.Display == DisplayTrue:
		w.writeText(f.label)
	case c.conversion.write == nil || isEmpty(f.value):
		w.writeText(f.value)
	default:
		text := f.value
		if text[0] == '"' {
			text = unquoted(text)
		}
		if out, fits := c.conversion.write(w.out, text); fits {
			w.out = out
			break
		}
		w.writeText(f.value)
		w.mismatch = true
		misfit = fmt.Sprintf("field %s holds %.*q, which is not %s", name, maxQuotedValue, text, c.conversion.expects)
	}
	if c.labelKey != nil {
		w.out = append(w.out, c.labelKey...)
		w.writeText(f.label)
	}
	if c.linkKey != nil {
		w.out = append(w.out, c.linkKey...)
		w.writeText(f.link)
	}
	return misfit
}

func (w *rewriter) writeText(value []byte) {
	switch empty := isEmpty(value); {
	case empty && w.conf.Mode == Typed:
		w.out = append(w.out, "null"...)
	case empty:
		w.out = append(w.out, `""`...)
	case value[0] == '"':
		w.out = append(w.out, value...)
	default:
		w.out = appendQuoted(w.out, value)
	}
}

func isEmpty(value []byte) bool {
	return len(value) == 0 || string(value) == `""` || string(value) == "null"
}

// rowName is the row's sys_id. A view's own sys_id cannot be looked up, so there a prefixed one is better.
func rowName(row []byte, index int) string {
	name := strconv.Itoa(index+1) + " of its page"
	for field, value := range servicenow.Members(row) {
		switch id := servicenow.StoredValue(value); {
		case id == "":
		case field == "sys_id" && !strings.HasPrefix(id, "__ENC__"):
			return id
		case strings.HasSuffix(field, "_sys_id"):
			name = field + "=" + id
		}
	}
	return name
}
