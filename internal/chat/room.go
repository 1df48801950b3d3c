package chat

// A client's files are refused before they take a sandbox over its disk limit, since that would stop it.
const (
	// checkEvery is how many bytes pass between two checks. A smaller write is always tried: it may be what frees room.
	checkEvery = 2 << 20
	// roomAhead is what must fit at each check: those bytes, and those still on their way to the sandbox.
	roomAhead = 4 * checkEvery
)

// A roomCheck is shown what a request writes to a sandbox, and fails once that has no room for more.
type roomCheck struct {
	fits      func(written int64) error
	unchecked int
}

func (c *roomCheck) Write(p []byte) (int, error) {
	if c.unchecked += len(p); c.unchecked < checkEvery {
		return len(p), nil
	}
	written := int64(c.unchecked)
	c.unchecked = 0
	return len(p), c.fits(written)
}
