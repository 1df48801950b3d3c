package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// inDir runs a script on the host, with none of the machine's settings for git, and returns its output.
func inDir(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-ec", `umask 022; commit() { git add -A; git -c user.name=a -c user.email=a@b.test commit -qm a; }; `+script)
	var problems strings.Builder
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &problems, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C.UTF-8"}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s\n%v: %s", script, err, &problems)
	}
	return string(out)
}

// printTree prints the names, types, modes, targets and contents below the working directory.
const printTree = `export LC_ALL=C; find . -mindepth 1 -name .git -prune -o -printf '%p %y %m %l\n' -type f -exec cksum {} + | sort`

func putArchive(t *testing.T, chat *berth.Chat, dir, archive string) error {
	return chat.WriteArchive(t.Context(), strings.NewReader(archive), berth.WriteArchiveOptions{Path: dir})
}

func getArchive(t *testing.T, chat *berth.Chat, opts berth.ArchiveOptions) []byte {
	t.Helper()
	archive := tb.Must(chat.OpenArchive(t.Context(), opts))(t)
	defer archive.Close()
	return tb.Must(io.ReadAll(archive))(t)
}

// namesIn lists a chat's archive.
func namesIn(t *testing.T, chat *berth.Chat, opts berth.ArchiveOptions) string {
	t.Helper()
	dir := t.TempDir()
	tb.Check(t, os.WriteFile(dir+"/a", getArchive(t, chat, opts), 0o644))
	return strings.TrimSpace(inDir(t, dir, "tar tf a | xargs"))
}

func TestArchivesGoInAndComeOut(t *testing.T) {
	t.Parallel()
	eachKind(t, nil, func(t *testing.T, chat *berth.Chat, _ string) {
		project := t.TempDir()
		inDir(t, project, `long=$(printf 'd%.0s' {1..200}); mkdir -p src/$long/$long; echo deep > src/$long/$long/$long; echo 日本 > 'src/é "語"'; : > blank
		echo run > run; chmod 755 run; ln run hard; ln -s ../run src/link; ln -s src dir; head -c 300000 /dev/urandom > binary; truncate -s 1M holes
		git init -q; commit`)
		inGit := strings.TrimSpace(inDir(t, project, printTree))
		want := strings.TrimSpace(inDir(t, project, "mkdir -m 750 empty; chmod 600 blank; touch -d @1000000000 binary; "+printTree))
		for i, c := range []struct{ command, want string }{
			{"tar czS --exclude .git .", want},
			{"tar c --format=pax * run", want},
			{"zip -qry ../a.zip *; cat ../a.zip", want},
			{"git -c tar.umask=022 archive --format=tar.gz --prefix=top/ HEAD", inGit},
			{"git archive --format=zip --prefix=top/ HEAD", inGit},
		} {
			to := berth.WriteArchiveOptions{Path: fmt.Sprint("in/", i), StripTop: true}
			tb.Check(t, chat.WriteArchive(t.Context(), strings.NewReader(inDir(t, project, c.command)), to))
			tb.Equal(t, c.command, shell(t, chat, "cd "+to.Path+"; "+printTree), c.want)
		}
		shell(t, chat, "cd in/0; test run -ef hard; mkfifo fifo")
		for format, unpack := range map[berth.ArchiveFormat]string{berth.Tar: "tar xpf", berth.Tgz: "tar xpzf", berth.Zip: "unzip -q"} {
			dir := t.TempDir()
			tb.Check(t, os.WriteFile(dir+"/a", getArchive(t, chat, berth.ArchiveOptions{Format: format, Path: "in/0"}), 0o644))
			tb.Equal(t, string(format), inDir(t, dir, "mkdir out; cd out; "+unpack+" ../a; stat -c %Y binary; "+printTree), "1000000000\n"+want+"\n")
		}
	})
}

func TestABadArchiveChangesNothing(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--sandbox-disk=50")
	chat := s.chat(t, berth.ChatOptions{})
	const state = "ls -A / /tmp; " + printTree
	before := shell(t, chat, "echo old > a; echo old > file; mkdir dir; echo old > dir/f; ln -s /tmp out; ln -s dir in; "+state)
	for _, c := range []struct {
		path, script string
		status       int
		code, name   string
	}{
		{"", "ln -s /etc z; tar c a z", 422, "invalid_archive", `"z"`},
		{"", "seq 99999 > z; tar cz a z > ../t; head -c 9999 ../t", 422, "invalid_archive", `"z"`},
		{"new/dir", "zip -q z a; head -c -9 z.zip", 422, "invalid_archive", "zip"},
		{"", "truncate -s 100G z; tar cS a z", 413, "too_large", `"z"`},
		{"", "truncate -s 60M z; tar cS a z", 413, "disk_limit", "50 MB"},
		{"", "mkdir out; echo > out/f; tar c a out/f", 409, "path_conflict", `"out" is a link`},
		{"", "mkdir in; echo > in/f; tar c a in", 409, "path_conflict", `"in" is a link`},
		{"", "mkdir file; tar c a file", 409, "path_conflict", `"file" is a file`},
		{"", "echo > dir; tar c a dir", 409, "path_conflict", `"dir" is a directory`},
		{"out/new", "tar c a", 409, "path_conflict", `"out" leads out`},
		{"file/new", "tar c a", 409, "path_conflict", `"file" is not`},
		{"../tmp", "tar c a", 422, "invalid_request", "../tmp"},
	} {
		refused(t, putArchive(t, chat, c.path, inDir(t, t.TempDir(), "echo new > a; "+c.script)), c.status, c.code, c.name)
	}
	tb.Equal(t, "the files", shell(t, chat, state), before)

	tb.Check(t, putArchive(t, chat, "", inDir(t, t.TempDir(), "mkdir dir; echo 1 | tee a out > dir/g; tar cf t a out dir; echo 2 > a; tar rf t a; cat t")))
	tb.Equal(t, "after a good one", shell(t, chat, "grep -r . | sort | xargs"), "a:2 dir/f:old dir/g:1 file:old out:1")
}

func TestFilesAsTheyAreNow(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	far := "far/" + strings.Repeat("x", 255) // Overlayfs cannot record the renaming of a lower directory with so long a path.
	id, _ := s.build(t, berth.Build{Steps: []berth.Step{sh(`mkdir -p {built,` + far + `}/sub; echo 1 | tee {built,` + far + `}/sub/f old > replaced`)}})
	chat := s.chat(t, berth.ChatOptions{SnapshotID: id})
	tb.Check(t, chat.RenameFile(t.Context(), berth.RenameOptions{From: far, To: "gone"}))
	tb.Check(t, chat.DeleteFile(t.Context(), "far"))
	say(t, chat, `SHELL git init -q; printf 'dist\n*.log\n' > .gitignore; mkdir dist; touch dist/{kept,not} built/a.log; git add -f dist/kept`)
	tb.Must(chat.Upload(t.Context(), "up", strings.NewReader("x")))(t)
	shell(t, chat, "touch run; chmod +x run; ln -s /etc link")
	listed := tb.Must(chat.ListFiles(t.Context(), "", berth.Now))(t)
	tb.Contains(t, "the listing", marshal(listed), `"uploads"`, `"run","type":"file","size":0,"executable":true`, `"target":"/etc"`)
	tb.Equal(t, "what git sees", namesIn(t, chat, berth.ArchiveOptions{GitIgnore: true}),
		".gitignore built/ built/sub/ built/sub/f dist/ dist/kept gone/ gone/sub/ gone/sub/f link old replaced run uploads/ uploads/up")
	tb.Equal(t, "in a directory", namesIn(t, chat, berth.ArchiveOptions{GitIgnore: true, Path: "built"}), "sub/ sub/f")

	rename := func(from, to string, overwrite bool) error {
		return chat.RenameFile(t.Context(), berth.RenameOptions{From: from, To: to, Overwrite: overwrite})
	}
	refused(t, rename("old", "replaced", false), 409, "path_conflict", "replaced")
	refused(t, rename("old", "built", true), 409, "path_conflict", "built")
	refused(t, rename("built", "built/new/sub", false), 409, "path_conflict", "itself")
	refused(t, rename("old", "link/old", false), 409, "path_conflict", "leads out")
	refused(t, rename("old", "../old", false), 422, "invalid_request")
	refused(t, rename("missing", "new/dir", false), 404, "file_not_found")
	refused(t, chat.DeleteFile(t.Context(), "gone"), 409, "path_conflict", "not empty")
	refused(t, chat.DeleteFile(t.Context(), "link/hosts"), 409, "path_conflict", "leads out")
	refused(t, chat.DeleteFile(t.Context(), "old/below"), 404, "file_not_found")
	refused(t, chat.DeleteTree(t.Context(), "."), 422, "invalid_request")
	_, err := chat.ListFiles(t.Context(), "old", berth.Now)
	refused(t, err, 422, "not_a_directory")
	tb.Check(t, rename("old", "replaced", true))
	tb.Check(t, rename("built", "new/place", false))
	tb.Check(t, putArchive(t, chat, "new", inDir(t, t.TempDir(), "echo 2 > put; tar c put")))
	for _, name := range []string{"gone", "link", ".git", "dist", "uploads/up"} {
		tb.Check(t, chat.DeleteTree(t.Context(), name))
	}

	// A backup has only what is saved, as after a power loss.
	backup := &server{dir: tb.TempDir(t) + "/data", inProcess: true}
	s.request(t, "POST", "/v1/backups", marshal(object{"path": backup.dir})).is(t, 204)
	saved := via(t, backup.launch(t, "--pool-memory=0"), chat)
	tb.Equal(t, "what is saved", namesIn(t, saved, berth.ArchiveOptions{}), ".gitignore new/ new/place/ new/place/a.log new/place/sub/ new/place/sub/f new/put replaced run uploads/")
	tb.Equal(t, "its listing", tb.Must(saved.ListFiles(t.Context(), "", berth.Now))(t), tb.Must(chat.ListFiles(t.Context(), "", berth.Now))(t))
	tb.Equal(t, "as of a turn", namesIn(t, saved, berth.ArchiveOptions{Turn: new(1), Path: "dist"}), "kept not")
	backup.request(t, "GET", "/v1/chats/"+chat.ID+"/archive?format=rar", "").is(t, 422, "rar")
	backup.request(t, "GET", "/v1/chats/"+chat.ID+"/archive?path=none", "").is(t, 404, "file_not_found")

	term := terminal{t, []string{"BERTH_URL=" + backup.url}}
	tb.Contains(t, "a summary", term.run("", "chats", "diff", chat.ID, "--stat", "--from=1", "--to=-2").want(t, 0).stdout, "renamed  +0 -0  built/sub/f => new/place/sub/f")
	archive := term.run("", "chats", "export", chat.ID, "--format=zip", "--path=new/place/sub").want(t, 0).stdout
	tb.Equal(t, "sandboxes woken", backup.gauge(t, "berth_sandboxes_live"), 0)
	term.run(archive, "chats", "import", chat.ID, "-", "--path=copy").want(t, 0)
	tb.Contains(t, "files", term.run("", "chats", "files", chat.ID, "copy").want(t, 0).stdout, "file  2     copy/f")
	tb.Equal(t, "staged files in the checkpoint", shell(t, saved, "ls -A / | grep -c staging || true"), "0")
}

func TestManyFiles(t *testing.T) {
	t.Parallel()
	chat, count := sharedServer(t).chat(t, berth.ChatOptions{}), rounds(500, 50_000)
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for i := range count {
		content := strings.Repeat(fmt.Sprintln("line", i), 50)
		tb.Check(t, w.WriteHeader(&tar.Header{Name: fmt.Sprintf("a/%d/%d", i/50, i), Size: int64(len(content))}))
		tb.Must(io.WriteString(w, content))(t)
	}
	tb.Check(t, w.Close())
	for range 2 {
		tb.Check(t, putArchive(t, chat, "", archive.String()))
	}
	say(t, chat, "SHELL mv a b")
	summary := tb.Must(chat.TurnDiffSummary(t.Context(), 1, ""))(t)
	tb.Equal(t, "renamed files, and added lines", []int{len(summary.Files), summary.Additions}, []int{count, 0})
	tb.Equal(t, "files that come out", bytes.Count(getArchive(t, chat, berth.ArchiveOptions{}), []byte("\x00line ")), count)
}
