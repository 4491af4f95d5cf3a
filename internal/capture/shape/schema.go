package shape

// Type is the type of a field in a body.
type Type string

// The types. Exact decimals, dates and times of day are Strings.
const (
	String     Type = "string"
	Boolean    Type = "boolean"
	Int32      Type = "int32"
	Int64      Type = "int64"
	Float64    Type = "float64"
	Timestamp  Type = "timestamp" // RFC 3339 text, in UTC
	StringList Type = "string_list"
)

// Schema describes the bodies of a table. It must not be changed.
type Schema struct {
	Name string
	// Fields are sorted by name. Any of them can be absent from a body, since ACLs hide fields row by row.
	Fields []Field
}

// Field is one member of a body.
type Field struct {
	Name string
	Type Type
}
