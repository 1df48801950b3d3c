package build

import (
	"os/exec"
	"testing"
)

func TestKeepPath(t *testing.T) {
	const given = "/opt/my app/bin:/usr/bin:/bin"
	for profile, want := range map[string]string{
		"PATH=/usr/bin:/bin": given + ":/usr/bin:/bin",
		"PATH=/first:$PATH":  "/first:" + given,
		"PATH=/no/programs":  "/no/programs",
		"":                   given,
	} {
		for _, shell := range []string{"sh", "bash"} {
			cmd := exec.Command(shell, "-c", profile+"\n"+keepPath+`printf %s "$PATH"`)
			cmd.Env = []string{"PATH=" + given}
			if got, err := cmd.CombinedOutput(); err != nil || string(got) != want {
				t.Errorf("%s, after %q: got %q, %v; want %q", shell, profile, got, err, want)
			}
		}
	}
}
