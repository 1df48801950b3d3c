package folder

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/berth/berth"
)

// The record is a file of the sandbox, outside its workspace, so that it goes along with a fork or a rewind. It only grows, by
// entries of the form "KIND MODE SUM NAME\x00", of which the last for a kind and a name counts. The agent can change
// it, but that decides only what is sent, and never what may be written to the folder.
const (
	recordPath = "/var/lib/berth-folder"
	maxRecord  = 1 << 30
)

// A kind says what an entry of the record knows of a file.
type kind string

const (
	shared  kind = "shared"  // The folder and the workspace both had this version.
	foreign kind = "foreign" // It is not the folder's, and not the agent's work: a snapshot's file, or an attachment.
	origin  kind = "origin"  // Its name is no file's, but the hash of where a folder was that has been sent.
)

type record struct {
	exists   bool
	versions map[kind]map[string]version
	unsaved  bytes.Buffer
}

func (r *record) load(ctx context.Context, chat *berth.Chat) error {
	const absent = 3
	var text bytes.Buffer
	code, err := shell(ctx, chat, fmt.Sprintf(`test -f "$0" || exit %d; head -c %d "$0"`, absent, maxRecord), nil, &text)
	if code == absent {
		err = nil
	}
	r.exists, r.versions = code == 0, map[kind]map[string]version{shared: {}, foreign: {}, origin: {}}
	for line, rest, whole := strings.Cut(text.String(), "\x00"); whole; line, rest, whole = strings.Cut(rest, "\x00") {
		r.parse(line)
	}
	return err
}

// parse takes in an entry, unless it is malformed.
func (r *record) parse(entry string) {
	fields := strings.SplitN(entry, " ", 4)
	if len(fields) < 4 {
		return
	}
	mode, err1 := strconv.ParseUint(fields[1], 8, 32)
	sum, err2 := hex.DecodeString(fields[2])
	if versions := r.versions[kind(fields[0])]; versions != nil && errors.Join(err1, err2) == nil && len(sum) == len(version{}.sum) {
		versions[fields[3]] = version{fs.FileMode(mode), [16]byte(sum)}
	}
}

func (r *record) set(k kind, name string, v version) {
	r.versions[k][name] = v
	fmt.Fprintf(&r.unsaved, "%s %o %x %s\x00", k, uint32(v.mode), v.sum, name)
}

func (r *record) save(ctx context.Context, chat *berth.Chat) error {
	if r.exists && r.unsaved.Len() == 0 {
		return nil
	}
	// The first NUL ends an entry that an interrupted save has left.
	_, err := shell(ctx, chat, `mkdir -p "${0%/*}" && cat >> "$0"`, strings.NewReader("\x00"+r.unsaved.String()), nil)
	r.exists = true
	r.unsaved.Reset()
	return err
}

// shell runs a script in the sandbox, with the record's path as $0.
func shell(ctx context.Context, chat *berth.Chat, script string, stdin io.Reader, stdout io.Writer) (code int, err error) {
	command := berth.Command{Cmd: "/bin/sh", Args: []string{"-c", script, recordPath}, Dir: "/"}
	if code, err = chat.Exec(ctx, command, berth.Stdio{Stdin: stdin, Stdout: stdout}); err == nil && code != 0 {
		err = fmt.Errorf("cannot use %s in the sandbox: exit code %d", recordPath, code)
	}
	return code, err
}
