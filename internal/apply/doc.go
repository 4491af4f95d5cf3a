// Package apply writes messages to ServiceNow: each once, in order within a key and in parallel across keys. It knows
// no particular API.
//
// A [Target] stands for one API. It turns a message into a [Plan], which gives the message's keys and its [Write].
//
// A [Writer] puts the message in the lane of its keys, and tries the Write until there is a [Result]. After each failure
// a judge decides whether the message is at fault, which rejects it, or the instance, which holds it.
//
// A [Sender] makes a Write's requests, and remembers as [Unconfirmed] each one whose answer proved nothing.
//
// A [Carrier] takes requests to the instance, one to a call or many.
//
// # Caveats
//
// A try may fail anywhere and be made again, so it must begin by finding out what became of an Unconfirmed request.
//
// A lost role and a forbidden record draw the same answer, as do a broken instance and a record that breaks it. They
// are told apart by what happens to other records, which takes time and can be wrong; see [Policy].
//
// An outage has no time limit: only its context ends a held write. Nothing is remembered across a restart.
package apply
