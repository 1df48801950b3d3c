package build

import (
	"slices"
	"testing"
)

func TestServersCountAsNotInstalled(t *testing.T) {
	const status = `Package: db
Depends: db-15 (>= 15)

Package: db-15
Depends: libc6, db-service:any | other

Package: db-common
Section: database
Provides: db-service
Conffiles:
 /etc/init.d/db 00000000000000000000000000000000

Package: db-client
Section: database
Depends: libc6
Suggests: db

Package: procps
Section: admin
Conffiles:
 /etc/init.d/procps 00000000000000000000000000000000
`
	var names []string
	for _, p := range withoutServers(parseStatus(status)) {
		names = append(names, p.field("Package"))
	}
	if want := []string{"db-client", "procps"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}
