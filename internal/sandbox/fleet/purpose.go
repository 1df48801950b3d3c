package fleet

// A Purpose is what a lease is for. Or-ed together, purposes make a set.
type Purpose uint16

// The purposes.
const (
	Turn      Purpose = 1 << iota // an agent's work on a message; its holder calls [Lease.Wake]
	Rewind                        // replacing the files
	Report                        // adding to a chat's log between turns
	WarmUp                        // starting a resident ahead of the first turn
	Transfer                      // reading files, or adding some that no resident reads as it starts
	Command                       // a command, a terminal, or a write to any file
	Preview                       // a request to a port
	KeepAlive                     // keeping it from being parked
	Manage                        // changing its records, or saving it
	Expire                        // deleting it because it is unused
	Stop                          // ending its processes
	Delete
	Build   // one step of a build, in a sandbox with no database record
	parking // internal: parking an idle or unsaved sandbox

	everything = parking<<1 - 1
	// exclusive are the purposes that append to a chat's log. Chats that share a sandbox share its resident too, so these run one at a time.
	exclusive = Turn | Rewind | Report
)

// A wakeRule says whether acquiring a lease starts the sandbox.
type wakeRule int

const (
	leaveAsItIs wakeRule = iota
	wakeQueued           // Queue for capacity, parking idle sandboxes to free some.
	wakeIfRoom           // Start only if the sandbox is parked and capacity is free.
)

// rules say how a new lease treats earlier leases on the same sandbox. It runs alongside any purpose that is not listed.
type rules struct {
	yieldsTo       Purpose // Fail with [ErrInUse].
	cancels        Purpose // Cancel their contexts.
	waitsFor       Purpose // Wait for their release, unless one has called [Lease.Refuse].
	ignoresRefusal bool    // Wait even after [Lease.Refuse].

	wake wakeRule
	// writes means that the holder may change any file. A prestarted resident may have read the old content, so it is closed.
	writes bool
	// brief means that the lease ends soon, so a sandbox that needs its capacity should wait rather than be refused.
	brief bool
	// passive means that nobody has used the sandbox, so its idle time goes on counting.
	passive bool
}

var rulesOf = map[Purpose]rules{
	Turn:      {cancels: WarmUp, waitsFor: WarmUp | exclusive | Stop},
	Rewind:    {cancels: WarmUp, waitsFor: WarmUp | exclusive | Stop},
	Report:    {waitsFor: exclusive, ignoresRefusal: true, brief: true, passive: true},
	WarmUp:    {yieldsTo: everything, wake: wakeIfRoom, brief: true},
	Transfer:  {wake: wakeQueued},
	Command:   {cancels: WarmUp, waitsFor: WarmUp, wake: wakeQueued, writes: true},
	Preview:   {wake: wakeQueued},
	KeepAlive: {wake: wakeQueued},
	Manage:    {waitsFor: Manage, brief: true},
	Expire:    {yieldsTo: everything &^ (WarmUp | parking), brief: true},
	Stop:      {cancels: WarmUp | Turn, waitsFor: WarmUp | exclusive, brief: true},
	Delete:    {cancels: everything &^ Manage, brief: true}, // One that manages finds the record gone, and says so.
	Build:     {},
	parking:   {brief: true},
}
