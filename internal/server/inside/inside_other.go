//go:build !linux

package inside

func run([]string) (found bool, err error) { return false, nil }
