package check

import (
	"fmt"
	"slices"
	"strings"
)

// Status says how a check went.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// Finding is the outcome of one check.
type Finding struct {
	Status  Status `json:"status"`
	Check   string `json:"check"`
	Subject string `json:"subject"`
	// Detail names the cause and the remedy, unless all is well.
	Detail string `json:"detail"`
}

// Report holds the findings in the order in which they were made.
type Report struct {
	Findings []Finding
	found    func(Finding)
}

// Count returns how many findings have the status.
func (r *Report) Count(status Status) (n int) {
	for _, finding := range r.Findings {
		if finding.Status == status {
			n++
		}
	}
	return n
}

// add leaves out a repeat, as when two outputs name the same brokers.
func (r *Report) add(status Status, check, subject, format string, args ...any) {
	finding := Finding{Status: status, Check: check, Subject: subject, Detail: fmt.Sprintf(format, args...)}
	if !slices.Contains(r.Findings, finding) {
		r.Findings = append(r.Findings, finding)
		r.found(finding)
	}
}

func (r *Report) warn(check, subject string, warnings []string) {
	for _, text := range warnings {
		r.add(Warning, check, subject, "%s", text)
	}
}

// verdict reports err, or else the good news.
func (r *Report) verdict(check, subject string, err error, format string, args ...any) bool {
	if err != nil {
		r.add(Failed, check, subject, "%s", strings.TrimPrefix(err.Error(), subject+": "))
	} else {
		r.add(OK, check, subject, format, args...)
	}
	return err == nil
}
