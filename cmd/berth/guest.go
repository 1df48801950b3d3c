package main

import _ "embed"

// guest is cmd/berth-guest, if scripts/build.sh has built this program. Otherwise it is empty, and sandboxes run the whole of berth.
//
//go:embed guest.bin
var guest []byte
