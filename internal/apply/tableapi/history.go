package tableapi

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// entryHeading starts each entry of a journal field's display value: "2026-01-31 08:00:00 - Name (Work notes)".
const entryHeading = `(\d[\w./-]{5,10} \d[\d:.]+(?: ?[AaPp][Mm])?) - [^\n]*\([^\n]+\)\r?\n`

var (
	startsAsHistory = regexp.MustCompile(`^` + entryHeading)
	entryHeadings   = regexp.MustCompile(`(?m)^` + entryHeading)

	// The formats that a user can choose for displayed times.
	dateLayouts = []string{
		"2006-01-02", "2006/01/02", "2006.01.02", "01-02-2006", "01/02/2006", "02-01-2006", "02/01/2006", "02.01.2006", "02-Jan-2006",
	}
	timeLayouts = []string{"15:04:05", "15.04.05", "3:04:05 PM", "3.04.05 PM"}
)

// history is a record with display values, in which each journal field holds all its entries as one text. It stands in
// for sys_journal_field, which most roles may not read.
type history struct{ record flat.Object }

// readHistory returns a history without entries if the user may not read the record.
func readHistory(ctx context.Context, t *destination, id string, fields []field) (history, error) {
	names := []string{"sys_id", "sys_updated_on"}
	for _, f := range fields {
		names = append(names, f.name)
	}
	record, err := t.get(ctx, id, names, true)
	if t.unreadable(err) || servicenow.KindOf(err) == servicenow.KindNotFound {
		err = nil
	}
	return history{record}, err
}

func (h history) displayed(name string) string {
	return flat.Members(h.record.Values[name]).Text("display_value")
}

// count returns how many entries from the given stamp on are the note.
func (h history) count(note field, since string) (n int) {
	text := h.displayed(note.name)
	headings := append(entryHeadings.FindAllStringSubmatchIndex(text, -1), []int{len(text)})
	quoted := len(entryHeadings.FindAllString(note.value+"\n", -1)) // headings inside the note itself
	for i, heading := range headings[:max(0, len(headings)-1-quoted)] {
		entry, shownTime := text[heading[1]:headings[i+1+quoted][0]], text[heading[2]:heading[3]]
		recent := func(stamp string) bool { return stamp >= since }
		if flat.Squeeze(entry) == flat.Squeeze(note.value) && slices.ContainsFunc(h.stamps(shownTime), recent) {
			n++
		}
	}
	return n
}

// stamps returns what a time that is shown in the user's zone and format can stand for. The record's sys_updated_on comes
// both ways, which gives those away, except that day and month may be either way round when they are equal.
func (h history) stamps(shownTime string) (stamps []string) {
	const widestZone = 14 * time.Hour
	updated, err := time.Parse(time.DateTime, h.record.Text("sys_updated_on"))
	if err != nil {
		return nil
	}
	for _, date := range dateLayouts {
		for _, clock := range timeLayouts {
			shownUpdate, errUpdate := time.Parse(date+" "+clock, h.displayed("sys_updated_on"))
			shown, errShown := time.Parse(date+" "+clock, shownTime)
			offset := shownUpdate.Sub(updated)
			// An entry is stamped within its update's transaction, so hardly later than the record.
			if errUpdate == nil && errShown == nil && offset.Abs() <= widestZone && shown.Sub(shownUpdate) < time.Minute {
				stamps = append(stamps, shown.Add(-offset).Format(time.DateTime))
			}
		}
	}
	return stamps
}
