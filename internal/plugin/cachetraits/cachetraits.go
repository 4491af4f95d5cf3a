// Package cachetraits says what each kind of cache does with a checkpoint. Benthos has no API for that, so our caches
// declare it here, and Benthos' own are listed.
package cachetraits

import (
	"path"
	"reflect"

	"github.com/redpanda-data/benthos/v4/public/service"
)

// Reach says which processes see a cache's entries.
type Reach int

// The reaches.
const (
	// AllProcesses is also what an unknown cache is taken to have, since those are nearly always servers.
	AllProcesses Reach = iota
	// DependsOnSetup is a directory, or a stack of other caches.
	DependsOnSetup
	OneProcess
)

// Traits describes a kind of cache. The zero value stands for one that nothing is known about.
type Traits struct {
	// Kind is its name in a pipeline, such as bolt.
	Kind  string
	Reach Reach
	// Forgets everything at a restart.
	Forgets bool
	// Tears an entry if the process dies while writing it.
	Tears bool
	// ZeroTTLIsForever, whatever its default_ttl. Other caches may read a TTL of zero as "at once".
	ZeroTTLIsForever bool
}

// known is keyed by the package and type that implement a cache. It is written only while packages are initialised.
var known = map[string]Traits{
	"pure.memoryCache":       {Kind: "memory", Reach: OneProcess, Forgets: true},
	"pure.lruCacheAdapter":   {Kind: "lru", Reach: OneProcess, Forgets: true},
	"pure.ttlruCacheAdapter": {Kind: "ttlru", Reach: OneProcess, Forgets: true},
	"pure.noopCacheAdapter":  {Kind: "noop", Reach: OneProcess, Forgets: true},
	"pure.multilevelCache":   {Kind: "multilevel", Reach: DependsOnSetup},
	"io.fileCache":           {Kind: "file", Reach: DependsOnSetup, Tears: true},
}

// Declare records the traits of the cache that the struct C implements. Call it from init.
func Declare[C any](traits Traits) { known[nameOf(reflect.TypeFor[C]())] = traits }

// OfKind returns the traits of the cache that a pipeline names so.
func OfKind(kind string) Traits {
	for _, traits := range known {
		if traits.Kind == kind {
			return traits
		}
	}
	return Traits{Kind: kind}
}

// Of returns the traits of a cache resource. It looks through Benthos' wrappers, which each hold the next in a field
// named c. Under a release that wraps otherwise, every cache is unknown.
func Of(cache service.Cache) Traits {
	const deepest = 8
	value := reflect.ValueOf(cache)
	for range deepest {
		for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
			value = value.Elem()
		}
		if value.Kind() != reflect.Struct {
			break
		}
		if traits, found := known[nameOf(value.Type())]; found {
			return traits
		}
		value = value.FieldByName("c")
	}
	return Traits{}
}

func nameOf(t reflect.Type) string { return path.Base(t.PkgPath()) + "." + t.Name() }
