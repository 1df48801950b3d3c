package fleet

// A Purpose is what a lease is for. Or-ed together, purposes make a set.
type Purpose uint16

// The purposes.
const (
	Turn      Purpose = 1 << iota // an agent's work on a message; its holder calls [Lease.Wake]
	Rewind                        // replacing the files
	Report                        // adding to a chat's log between turns
	WarmUp                        // starting a resident that nobody has asked for yet
	Transfer                      // reading files, or adding some that no resident reads as it starts
	Command                       // a command, a terminal, or a write to any file
	Preview                       // a connection to a port
	KeepAlive                     // keeping it from being parked
	Manage                        // changing its records, or saving it
	Expire                        // deleting it for want of use
	Stop                          // ending its processes
	Delete
	Build   // one step of a build, in a sandbox that is on no record
	parking // the fleet's own, for one that is idle or unsaved

	everything = parking<<1 - 1
	// exclusive are the purposes that add to a chat's log. Chats that share a sandbox share its resident too, so they take turns.
	exclusive = Turn | Rewind | Report
)

// A wakeRule says whether a new lease has its sandbox live.
type wakeRule int

const (
	leaveAsItIs wakeRule = iota
	wakeInTurn           // It waits in the queue for a place, and idle sandboxes are parked to make one.
	wakeIfRoom           // only if it is parked, and a place is free
	needLive             // It is refused unless the sandbox is live already.
)

// rules say how a new lease treats those that were asked for before it. Any that they do not name, it overlaps.
type rules struct {
	yieldsTo Purpose // It is refused with [ErrInUse].
	cancels  Purpose // It ends their contexts.
	waitsFor Purpose // It waits for their release, unless one refuses it: see [Lease.Refuse].
	patient  bool    // It waits even then.

	wake wakeRule
	// writes says that it may change any file. A resident that was started early may have read the old one, and so is closed.
	writes bool
	// brief says that it will end soon, so a sandbox that needs its place should wait rather than be refused.
	brief bool
}

var rulesOf = map[Purpose]rules{
	Turn:      {cancels: WarmUp, waitsFor: WarmUp | exclusive | Stop},
	Rewind:    {cancels: WarmUp, waitsFor: WarmUp | exclusive | Stop},
	Report:    {waitsFor: exclusive, patient: true, brief: true},
	WarmUp:    {yieldsTo: everything, wake: wakeIfRoom, brief: true},
	Transfer:  {wake: wakeInTurn},
	Command:   {cancels: WarmUp, waitsFor: WarmUp, wake: wakeInTurn, writes: true},
	Preview:   {wake: needLive},
	KeepAlive: {wake: wakeInTurn},
	Manage:    {waitsFor: Manage, brief: true},
	Expire:    {yieldsTo: everything &^ (WarmUp | parking), brief: true},
	Stop:      {cancels: WarmUp | Turn, waitsFor: WarmUp | exclusive, brief: true},
	Delete:    {cancels: everything, brief: true},
	Build:     {},
	parking:   {brief: true},
}
