package build

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/guest/sudo"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// guestProgram returns a script that runs one of the guest's commands.
func guestProgram(command string) string {
	return fmt.Sprintf("#!/bin/sh\nexec %s %s \"$@\"\n", sandbox.GuestPath, command)
}

// writeAccounts writes the users and groups of a sandbox on the host's /usr, and what changing between them needs. Nobody has a password.
func writeAccounts(w *layer.Writer) {
	users := "root:x:0:0:agent:" + sandbox.Home + ":/bin/bash\n" + systemAccounts("/etc/passwd") + "nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n"
	var shadow strings.Builder
	for line := range strings.Lines(users) {
		name, _, _ := strings.Cut(line, ":")
		shadow.WriteString(name + ":*:::::::\n")
	}
	w.File("/etc/shadow", 0o600, strings.NewReader(shadow.String()))
	writeFiles(w, map[string]string{
		"/etc/passwd": users,
		"/etc/group":  "root:x:0:\n" + systemAccounts("/etc/group") + "nogroup:x:65534:\n",
		"/etc/shells": "/bin/sh\n/bin/bash\n/usr/bin/sh\n/usr/bin/bash\n",
		// The host generates these, perhaps for a directory service of its own.
		"/etc/pam.d/common-auth":                   "auth required pam_unix.so\n",
		"/etc/pam.d/common-account":                "account required pam_unix.so\n",
		"/etc/pam.d/common-password":               "password required pam_unix.so\n",
		"/etc/pam.d/common-session":                "session required pam_permit.so\n",
		"/etc/pam.d/common-session-noninteractive": "session required pam_permit.so\n",
		"/etc/environment":                         "",
		"/etc/default/locale":                      "LANG=C.UTF-8\n",
	})
	if _, err := os.Stat("/etc/pam.d/common-auth"); err != nil { // not Debian's PAM, so none of its files were copied
		const rootOnly = "auth sufficient pam_rootok.so\naccount required pam_permit.so\nsession required pam_permit.so\n"
		writeFiles(w, map[string]string{"/etc/pam.d/other": rootOnly})
	}
	programs := map[string]string{"/usr/bin/sudo": guestProgram(sudo.SudoCommand)} // for a script that has its own PATH
	if layer.HostFormat() != layer.Shifted {
		programs["/usr/local/bin/su"] = guestProgram(sudo.SuCommand)
	}
	writePrograms(w, programs)
}

// systemAccounts returns the host's system users or groups, other than root, without their descriptions and members.
// dpkg stops at one that it cannot find, and a package keeps the one that it finds.
func systemAccounts(path string) string {
	content, _ := os.ReadFile(path)
	var accounts strings.Builder
	for line := range strings.Lines(string(content)) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) < 4 {
			continue
		}
		switch id, _ := strconv.Atoi(fields[2]); {
		case id <= 0 || id >= 1000:
		case len(fields) == 7:
			fmt.Fprintf(&accounts, "%s:x:%d:%s::%s:%s\n", fields[0], id, fields[3], fields[5], fields[6])
		default:
			fmt.Fprintf(&accounts, "%s:x:%d:\n", fields[0], id)
		}
	}
	return accounts.String()
}
