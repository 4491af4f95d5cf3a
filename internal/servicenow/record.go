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
	// Unreadable marks a row of which only the keys could be fetched.
	Unreadable bool
}
