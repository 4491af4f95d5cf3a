package migrate

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/yamltext"
)

// The pipeline is written by hand, since no YAML library escapes text as yamltext does.

// node is a YAML value. write continues the line that holds its key or dash.
type node interface {
	write(w *writer, indent string)
}

type writer struct {
	strings.Builder
	anchored map[string]bool
}

// scalar is YAML as it is to be written.
type scalar string

func (s scalar) write(w *writer, _ string) { w.WriteString(" " + string(s) + "\n") }

// block is written as a literal block, whose lines must need no escapes.
type block string

func (b block) write(w *writer, indent string) {
	w.WriteString(" |-\n")
	for line := range strings.SplitSeq(strings.TrimSpace(string(b)), "\n") {
		w.WriteString(strings.TrimRight(indent+line, " ") + "\n")
	}
}

type sequence []node

func (s sequence) write(w *writer, indent string) {
	w.WriteString("\n")
	for _, item := range s {
		if o, isObject := item.(object); isObject {
			o.writeFields(w, indent+"- ", indent+"  ")
			continue
		}
		w.WriteString(indent + "-")
		item.write(w, indent+"  ")
	}
}

// shared is written in full once, and as an alias afterwards.
type shared struct {
	anchor string
	node
}

func (s shared) write(w *writer, indent string) {
	if w.anchored[s.anchor] {
		w.WriteString(" *" + s.anchor + "\n")
		return
	}
	w.anchored[s.anchor] = true
	w.WriteString(" &" + s.anchor)
	s.node.write(w, indent)
}

// commented puts a line above its field.
type commented struct {
	comment string
	node
}

type field struct {
	name  string
	value node
}

// object keeps its order, and leaves out fields whose value is nil or an empty collection.
type object []field

func (o object) write(w *writer, indent string) {
	w.WriteString("\n")
	o.writeFields(w, indent, indent)
}

func (o object) writeFields(w *writer, lead, indent string) {
	for _, f := range o {
		if isAbsent(f.value) {
			continue
		}
		if c, ok := f.value.(commented); ok {
			w.WriteString(indent + "# " + c.comment + "\n")
		}
		w.WriteString(lead + string(text(f.name)) + ":")
		f.value.write(w, indent+"  ")
		if lead = indent; indent == "" {
			w.WriteString("\n")
		}
	}
}

func isAbsent(n node) bool {
	switch n := n.(type) {
	case object:
		return !slices.ContainsFunc(n, func(f field) bool { return !isAbsent(f.value) })
	case sequence:
		return len(n) == 0
	case commented:
		return isAbsent(n.node)
	case shared:
		return isAbsent(n.node)
	}
	return n == nil
}

// without leaves out the fields that have the same name and value as one of usual.
func (o object) without(usual object) object {
	return slices.DeleteFunc(slices.Clone(o), func(f field) bool {
		return slices.ContainsFunc(usual, func(u field) bool { return object{f}.String() == object{u}.String() })
	})
}

// bare takes the comments and the anchors off the fields.
func (o object) bare() (plain object) {
	for _, f := range o {
		switch value := f.value.(type) {
		case commented:
			f.value = value.node
		case shared:
			f.value = value.node
		}
		plain = append(plain, f)
	}
	return plain
}

func (o object) String() string {
	w := &writer{anchored: map[string]bool{}}
	o.writeFields(w, "", "")
	return w.String()
}

func text(s string) scalar { return scalar(yamltext.Scalar(s)) }

func expression(s string) scalar { return scalar(yamltext.Expression(s)) }

// commaList joins the items' literals.
func commaList[S ~string](items []string, literal func(string) S) string {
	literals := make([]string, len(items))
	for i, item := range items {
		literals[i] = string(literal(item))
	}
	return strings.Join(literals, ", ")
}

func textList(items []string) node {
	return when(len(items) > 0, scalar("["+commaList(items, text)+"]"))
}

func optional(s string) node { return when(s != "", text(s)) }

func when(condition bool, n node) node {
	if !condition {
		return nil
	}
	return n
}

func integer(n int) scalar { return scalar(strconv.Itoa(n)) }

func truth(b bool) scalar { return scalar(strconv.FormatBool(b)) }

func duration(d time.Duration) scalar {
	if d%time.Second == 0 {
		return scalar(strconv.FormatInt(int64(d/time.Second), 10) + "s")
	}
	return scalar(strconv.FormatInt(d.Milliseconds(), 10) + "ms")
}

// mapping is a processor that runs these lines of Bloblang.
func mapping(lines ...string) object { return object{{"mapping", block(strings.Join(lines, "\n"))}} }
