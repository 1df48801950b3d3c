package acp

import "github.com/berth/berth/internal/agent/driver"

// Quirks adapt one turn to an agent that departs from the protocol, or adds to it. Each is optional, and none overlaps another.
type Quirks struct {
	// Update is shown each update, and the tool call of each request for permission. It may change it, and reports whether it counts.
	Update func(*Update) bool
	// Notification is given those that are no update.
	Notification func(driver.Message)
	// Denial returns the error by which the agent takes the reason for a denial. The protocol's rejection has none.
	Denial func(reason string) any
	// Steer passes on a message that is to join the turn.
	Steer func(driver.Steer)
	// Stopped is given the reason for which the agent has ended the turn, and returns an error if that is a failure.
	Stopped func(reason string) error
	// End runs last. It may correct the result.
	End func(*driver.Result)
}
