// Package output registers the servicenow_* outputs, and the servicenow_attachment processor, with Benthos.
// Import it for that effect.
package output
