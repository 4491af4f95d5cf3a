package cmdbapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/apply"
)

// identity is which CIs a message may have in common with others. The instance's identification rules are not known here, so it
// errs towards "the same CI", which only costs speed.
type identity struct {
	// parts maps each mark of each item to a digest of what the message says of that item.
	parts map[string]string
	// locks are the marks by which the instance may create a CI, twice if two calls race.
	locks []string
}

// identifyingFields are those that the usual rules match on, in any class, since an item can move a CI to another.
var identifyingFields = []string{"sys_id", "serial_number", "name", "object_id"}

// identify takes a dependent item's name to count only within its host, if byHost.
func identify(p payload, byHost bool) identity {
	id, locks := identity{parts: map[string]string{}}, map[string]bool{}
	hosts, contents, digests := p.hosts(), p.contents(), p.markDigests()
	for i, it := range p.Items {
		marks := it.marks()
		// Every server has an eth0 and a tomcat. Those that have more to go by must not wait for each other, but still wait for
		// an item that has only the name.
		isDependent := byHost && dependentClass.MatchString(it.Class)
		hasMore := len(hosts[i]) > 0 && (isDependent || it.exactMark() != "") || it.adapterMark() != ""
		if name := it.mark("name"); hasMore && name != "" {
			marks = slices.DeleteFunc(marks, func(mark string) bool { return mark == name })
			if isDependent {
				for _, host := range hosts[i] {
					marks = append(marks, apply.Digest(name, digests[host]))
				}
			}
			if _, said := id.parts[name]; !said {
				id.parts[name] = "a namesake"
			}
		}
		if len(marks) == 0 {
			marks = []string{contents[i]}
		}
		for _, mark := range marks {
			id.parts[mark] += contents[i]
			locks[mark] = true
		}
	}
	id.locks = slices.Collect(maps.Keys(locks))
	return id
}

// marks are what another item would have in common with this one, if it were the same CI.
func (it item) marks() []string {
	marks := []string{it.nativeMark(), it.adapterMark()}
	for _, field := range identifyingFields {
		marks = append(marks, it.mark(field))
	}
	for _, lookup := range it.Lookup {
		marks = append(marks, lookup.mark("serial_number"), lookup.adapterMark())
	}
	slices.Sort(marks)
	return slices.DeleteFunc(slices.Compact(marks), func(mark string) bool { return mark == "" })
}

// markDigests returns a digest of each item's marks.
func (p payload) markDigests() []string {
	digests := make([]string, len(p.Items))
	for i, it := range p.Items {
		digests[i] = apply.Digest(it.marks()...)
	}
	return digests
}

// mark ignores case, as the instance's database does.
func (r row) mark(field string) string {
	if value := strings.TrimSpace(r.Values.text(field)); value != "" {
		return field + "=" + strings.ToLower(value)
	}
	return ""
}

func (r row) nativeMark() string {
	if r.Source.NativeKey == "" {
		return ""
	}
	return strings.ToLower("source=" + r.Source.Name + "\x00" + string(r.Source.NativeKey))
}

func (r row) adapterMark() string {
	if r.Class != "cmdb_ci_network_adapter" {
		return ""
	}
	return r.mark("mac_address")
}

// exactMark names one CI under any rules. It is empty if the item has none.
func (r row) exactMark() string { return r.mark("sys_id") + r.nativeMark() }

// hosts returns, for each item, those that it is part of or runs on. Rules for dependent classes identify it through them.
func (p payload) hosts() [][]int {
	hosts := make([][]int, len(p.Items))
	for _, rel := range p.Relations {
		switch strings.ToLower(rel.Type) {
		case "runs on::runs", "hosted on::hosts":
			hosts[*rel.Parent] = append(hosts[*rel.Parent], *rel.Child)
		case "contains::contained by", "owns::owned by":
			hosts[*rel.Child] = append(hosts[*rel.Child], *rel.Parent)
		}
	}
	return hosts
}

// contents returns a digest for each item. Two items with the same one leave the same CI, in whichever order they are written.
func (p payload) contents() []string {
	// Others stand in an item's list as digests, since a large one may be named thousands of times.
	said, marks := make([][]string, len(p.Items)), p.markDigests()
	owners := map[text]int{}
	for i, it := range p.Items {
		it = it.clone()
		for _, row := range it.rows() {
			owners[row.ID] = i
			row.ID, row.Source.Recency = "", "" // The instance keeps the later stamp by itself.
		}
		said[i] = []string{apply.Digest(string(encode(it)))}
	}
	for _, ref := range p.References {
		from := owners[ref.From]
		said[from] = append(said[from], ref.Field, said[owners[ref.To]][0])
	}
	contents := make([]string, len(p.Items))
	for i, hosts := range p.hosts() {
		if p.Items[i].exactMark() == "" { // Equal items on two hosts are two CIs, which the instance might merge in one call.
			for _, host := range hosts {
				said[i] = append(said[i], marks[host])
			}
		}
		contents[i] = apply.Digest(said[i]...)
	}
	return contents
}
