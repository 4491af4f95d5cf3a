package migrate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/snconnect/snconnect/internal/hermes"
)

// hermesBlock is what the connectors say about the file's one Hermes. Of ports and client ids, the first stands.
type hermesBlock struct {
	instance      hermes.Instance
	host          string
	namedBy       string // the first file
	clientID      field
	producerPorts []string
	sidePorts     [2][]string
	stores        []hermesStores
}

// hermesStores is a keystore and a truststore. Connectors may have several, since a certificate can be limited to some topics.
type hermesStores struct {
	identity string
	fields   object
}

// meet refuses a connector of another Hermes.
func (b *hermesBlock) meet(h hermesSide) error {
	instance, host := h.address()
	if err := h.m.incomplete(); err != nil {
		return err
	}
	if clientID := h.clientID(); b.clientID.value == nil {
		b.clientID = clientID
	}
	if b.instance == "" {
		b.instance, b.host, b.namedBy = instance, host, h.m.file
	}
	if instance != b.instance || host != b.host {
		return fmt.Errorf("it names another instance or Hermes host than %s, and a replication file has one; migrate them apart", b.namedBy)
	}
	return nil
}

// storesOf returns the index of the connector's stores.
func (b *hermesBlock) storesOf(h hermesSide) int {
	identity := h.client.identity()
	i := slices.IndexFunc(b.stores, func(s hermesStores) bool { return s.identity == identity })
	if i < 0 {
		i, b.stores = len(b.stores), append(b.stores, hermesStores{identity: identity})
	}
	// This also records what became of the connector's keys.
	if fields := h.stores(numbered("HERMES", "_", i)); b.stores[i].fields == nil {
		b.stores[i].fields = fields
	}
	return i
}

func (b *hermesBlock) writesTo(h hermesSide) {
	if b.producerPorts == nil {
		b.producerPorts = h.ports
	}
}

// groupOf returns a reader's group, or "" if it has none that Hermes would take.
func (b *hermesBlock) groupOf(h hermesSide) string {
	group := h.m.replicaGroup(h.client)
	if group == "" {
		return ""
	}
	full, err := b.instance.Group(group)
	if err != nil {
		h.m.flag(h.m.pick(append(h.client.keys("group.id"), "name")...), "it is not a group of this instance; set consumer_group")
	}
	return full
}

// sideOf says which cluster a connector reads. Unusual ports are told apart by the connectors before it, and by its group.
func (b *hermesBlock) sideOf(h hermesSide, group string) (side int) {
	if strings.HasSuffix(group, strconv.Itoa(sideFirstPorts[1])) {
		side = 1
	}
	usual := slices.IndexFunc(sideFirstPorts[:], h.startsFrom)
	known := slices.IndexFunc(b.sidePorts[:], func(ports []string) bool { return overlap(ports, h.ports) })
	switch {
	case usual >= 0:
		side = usual
	case known >= 0:
		side = known
	case h.ports == nil || b.sidePorts[side] == nil:
	case b.sidePorts[1-side] == nil:
		side = 1 - side
	default:
		h.m.flag(h.client.key("bootstrap.servers"), "its ports are those of neither cluster that the other connectors read; "+
			"confirm that it read "+sideNames[side])
	}
	if b.sidePorts[side] == nil {
		b.sidePorts[side] = h.ports
	}
	return side
}

func (b *hermesBlock) fields() object {
	ports := func(list []string) node { return optional(strings.Join(list, ",")) }
	fields := object{{"instance", text(string(b.instance))}, {"host", optional(b.host)}, b.clientID, {"ports", ports(b.producerPorts)}}
	for side, name := range sideNames {
		fields = append(fields, field{name, object{{"ports", ports(b.sidePorts[side])}}})
	}
	if len(b.stores) == 1 {
		fields = append(fields, b.stores[0].fields...)
	}
	return fields
}

// ownStores returns the stores that a replication has to name itself, which it does when the connectors have several.
func (b *hermesBlock) ownStores(index int) (fields object) {
	if len(b.stores) == 1 {
		return nil
	}
	for _, f := range b.stores[index].fields {
		fields = append(fields, field{f.name, shared{numbered("hermes_"+f.name, "_", index), f.value}})
	}
	return fields
}
