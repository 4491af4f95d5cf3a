package cmdbapi

import (
	"fmt"
	"slices"
)

// joined is the payloads of many messages as one. An item or a relation that several of them repeat is in it once.
type joined struct {
	payload
	// items and relations hold, for each of the payload's, where it came from.
	items, relations [][]origin
	messages         int

	itemAt, relationAt map[string]int
	referenced         map[reference]bool
}

// origin is a message of the call, and an index in its own payload.
type origin struct{ message, index int }

func join(payloads []payload) *joined {
	j := &joined{messages: len(payloads), itemAt: map[string]int{}, relationAt: map[string]int{}, referenced: map[reference]bool{}}
	for message, p := range payloads {
		at, ids := make([]int, len(p.Items)), map[text]text{}
		for i, content := range p.contents() {
			at[i] = j.addItem(origin{message, i}, p.Items[i], content, ids)
		}
		for i, rel := range p.Relations {
			rel.Parent, rel.Child = &at[*rel.Parent], &at[*rel.Child]
			j.addRelation(origin{message, i}, rel)
		}
		for _, ref := range p.References {
			ref.From, ref.To = ids[ref.From], ids[ref.To]
			if !j.referenced[ref] {
				j.referenced[ref], j.References = true, append(j.References, ref)
			}
		}
	}
	return j
}

// addItem returns the item's index, and notes in ids what its internal ids have become. It merges only items that are one CI
// under any rules, and leaves the rest to the instance.
func (j *joined) addItem(from origin, it item, content string, ids map[text]text) int {
	at, repeated := j.itemAt[content]
	if !repeated || it.exactMark() == "" {
		at = len(j.Items)
		j.itemAt[content], j.Items, j.items = at, append(j.Items, it.clone()), append(j.items, nil)
	}
	j.items[at] = append(j.items[at], from)
	kept := j.Items[at].rows()
	for n, row := range it.rows() {
		kept[n].Source.Recency = max(kept[n].Source.Recency, row.Source.Recency)
		if row.ID != "" {
			kept[n].ID = text(fmt.Sprintf("item%d.%d", at, n))
			ids[row.ID] = kept[n].ID
		}
	}
	return at
}

func (j *joined) addRelation(from origin, rel relation) {
	content := string(encode(rel))
	at, repeated := j.relationAt[content]
	if !repeated {
		at = len(j.Relations)
		j.relationAt[content], j.Relations, j.relations = at, append(j.Relations, rel), append(j.relations, nil)
	}
	j.relations[at] = append(j.relations[at], from)
}

// split gives each message the results that name its items and relations, under its own indices.
func (j *joined) split(all results) []share {
	if j.messages == 1 { // Among several, a guess could give one message another's CI.
		placeInOrder(all.Items, len(j.Items))
		placeInOrder(all.Relations, len(j.Relations))
	}
	items, relations := j.deal(all.Items, j.items), j.deal(all.Relations, j.relations)
	shares := make([]share, j.messages)
	for message := range shares {
		shares[message] = share{Items: items[message], Relations: relations[message], Alone: j.messages == 1}
	}
	unplaced := all.unplaced()
	// Errors that name no input are those of the inputs without a result. If there are none such, they may be anyone's.
	explained := !covers(all.Items, len(j.Items)) || !covers(all.Relations, len(j.Relations))
	for message := range shares {
		if j.messages == 1 || !explained {
			shares[message].Unplaced = unplaced
		}
	}
	return shares
}

func (j *joined) deal(all []result, origins [][]origin) [][]result {
	dealt := make([][]result, j.messages)
	for _, r := range all {
		var owners []origin
		for _, at := range r.Inputs {
			if at >= 0 && at < len(origins) {
				owners = append(owners, origins[at]...)
			}
		}
		r.Merged = slices.ContainsFunc(owners, func(o origin) bool { return o.message != owners[0].message })
		for _, owner := range owners {
			r.Inputs = []int{owner.index}
			dealt[owner.message] = append(dealt[owner.message], r)
		}
	}
	return dealt
}
