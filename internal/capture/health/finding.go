package health

// Level is how much a Finding matters.
type Level int

// The levels.
const (
	Info Level = iota
	// Retrying is a failure that is being waited out, and says nothing about the table's settings or the user's rights.
	Retrying
	Warning
	Error
)

// Finding is something that a part has learnt about a table and that a person should hear of. The reader logs it, and
// `check` reports it.
type Finding struct {
	Level Level
	// Text names the cause and the remedy, but not the table.
	Text string
}
