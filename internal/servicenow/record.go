package servicenow

// Record is a Row whose id and version have been read.
type Record struct {
	Row
	ID string
	// Stamp is the value of the field that moves when the row changes. It is meaningless unless Stamped.
	Stamp   Stamp
	Stamped bool
	// ModCount is -1 when the row has none.
	ModCount int32
	// Partial marks a row that may lack the columns of its Class, which is "" unless the table is read by class.
	Partial bool
	Class   string
	// Unreadable marks a row of which only the keys could be fetched.
	Unreadable bool
}
