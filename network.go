package berth

import "encoding/json"

// A Network says where a sandbox may connect, besides the model. Each entry
// is a keyword, or a host such as "example.com", "*.example.com" or
// "example.com:8080". Nil leaves it to the server.
//
// In JSON and TOML, a list of one may be written as that entry alone.
type Network []string

// The keywords of a [Network].
const (
	NetworkNone     = "none"
	NetworkPackages = "packages" // the registries that the server's machine is set up for
	NetworkPublic   = "public"   // every public address
)

// UnmarshalText reads a list of one.
func (n *Network) UnmarshalText(text []byte) error {
	*n = Network{string(text)}
	return nil
}

// UnmarshalJSON reads a list, or one entry.
func (n *Network) UnmarshalJSON(b []byte) error {
	if len(b) > 0 && b[0] == '"' {
		*n = Network{""}
		return json.Unmarshal(b, &(*n)[0])
	}
	return json.Unmarshal(b, (*[]string)(n))
}
