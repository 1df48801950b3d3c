package e2e

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

const (
	uploadName = "data.csv" // of every upload and attachment, so that they clash
	soakDisk   = 100        // megabytes for each sandbox
	// fillDisk is over the limit at once, and stays so if it is saved and restored.
	fillDisk = "fallocate -l 130M ballast; dd if=/dev/zero of=ballast bs=1M count=130 conv=notrunc"
)

func (u *user) content() string { return strings.Repeat(u.mark()+"\n", 1+u.r.IntN(10_000)) }

// fileName is for the API and the terminal alike, so that they overwrite each other and the agent.
func (u *user) fileName() string { return anyOf(u.r, "made", "notes", "src/a", "src/b") }

func (u *user) write(l *ledger) error {
	name, content := u.fileName(), u.content()
	l.mayHave(name, digestOf(content))
	err := l.WriteFile(u.ctx, name, strings.NewReader(content))
	if err == nil {
		l.stored(name, digestOf(content))
	}
	return err
}

func (u *user) upload(l *ledger) error {
	content := u.content()
	file, err := l.Upload(u.ctx, uploadName, strings.NewReader(content))
	if err != nil {
		l.mayHaveUploaded(digestOf(content))
		return err
	}
	u.noteUpload(l, file.Path, content)
	return nil
}

func (u *user) noteUpload(l *ledger, name, content string) {
	if u.allowForLoss(l); !l.now.allows(name, absent) {
		u.t.Errorf("chat %s: an upload has replaced %s", l.ID, name)
	}
	l.stored(name, digestOf(content))
}

// edit writes or deletes a file at a terminal.
func (u *user) edit(l *ledger) error {
	name, mark := u.fileName(), u.mark()
	command, digest := fmt.Sprintf("mkdir -p src; printf %s > %s", mark, name), digestOf(mark)
	if u.r.IntN(4) == 0 {
		name = anyOf(u.r, name, "uploads/"+uploadName)
		command, digest = "rm -f "+name, absent
	}
	terminal, err := l.Terminal(u.ctx, 200, 24)
	if err != nil {
		return err
	}
	defer terminal.Close()
	_, err = fmt.Fprintln(terminal, command, "&& echo done$((6 * 7))")
	for screen, line := bufio.NewReader(terminal), ""; err == nil && !strings.Contains(line, "done42"); {
		line, err = screen.ReadString('\n')
	}
	if err != nil {
		l.mayWrite(name, digest)
		return err
	}
	l.edited(name, digest)
	return nil
}

// look checks the sandbox's files as they are now.
func (u *user) look(l *ledger) error {
	var out, problems strings.Builder
	list := berth.Command{Cmd: "find", Args: []string{".", "-type", "f", "!", "-name", "ballast", "-exec", "sha256sum", "{}", "+"}}
	if code, err := l.Exec(u.ctx, list, berth.Stdio{Stdout: &out, Stderr: &problems}); err != nil || code != 0 {
		return cmp.Or(err, fmt.Errorf("find exited with %d: %s", code, &problems))
	}
	found, certain := make(map[string]string), make(holding)
	for line := range strings.Lines(out.String()) {
		digest, name, _ := strings.Cut(strings.TrimSpace(line), "  ./")
		found[name], certain[name] = digest, []string{digest}
	}
	u.allowForLoss(l)
	l.now.check(u.t, "chat "+l.ID, found)
	l.now = certain
	return nil
}

func (u *user) rewind(l *ledger) error { return u.goBack(l, false) }

// goBack rewinds to the start or the end of any turn.
func (u *user) goBack(l *ledger, discard bool) error {
	turns := l.turnsWith(pastTurn.hasStart)
	if len(turns) == 0 {
		return errNotYet
	}
	n := anyOf(u.r, turns...)
	to, files := berth.RewindOptions{BeforeTurn: &n, DiscardUnsaved: discard}, l.turns[n].start
	if u.r.IntN(2) == 0 && l.turns[n].hasEnd() {
		to.Turn, to.BeforeTurn, files = &n, nil, l.turns[n].end
	}
	err := l.RewindTo(u.ctx, to)
	if err == nil {
		l.reset(files)
		l.line, l.overfull = nil, false
	} else if !isRefusal(err) {
		l.mayReset(files)
	}
	return err
}

func (u *user) regenerate(l *ledger) error { return u.redo(l) }

// redo regenerates any turn of the conversation, as useChat does. Its message has these parts beside its text.
func (u *user) redo(l *ledger, parts ...object) error {
	turns := slices.DeleteFunc(slices.Clone(l.line), func(n int) bool { return !l.turns[n].hasStart() })
	if len(turns) == 0 {
		return errNotYet
	}
	p := plan{want: "completed", redo: anyOf(u.r, turns...)}
	before, err := u.client.Chat(u.ctx, l.ID)
	if err != nil {
		return err
	}
	message := object{"id": l.turns[p.redo].messageID, "role": "user", "parts": append(parts, object{"type": "text", "text": "TEXT"})}
	err = u.post("/v1/ai/chat", "application/json", marshal(object{"id": l.ID, "trigger": "regenerate-message", "messages": []object{message}}))
	if err == nil {
		return u.follow(l, l.Follow(u.ctx, before.LastSeq), p)
	}
	if !isRefusal(err) {
		l.mayHaveStarted(p)
	}
	return err
}

func (u *user) post(path, mediaType, body string) error {
	_, err := u.request(http.MethodPost, path, mediaType, body)
	return err
}

// request makes one that the Go client has no method for, and returns the whole reply.
func (u *user) request(method, path, mediaType, body string) (string, error) {
	req, err := http.NewRequestWithContext(u.ctx, method, u.url+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + adminKey}, "Content-Type": {mediaType}}
	resp, err := u.client.HTTPClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode >= http.StatusBadRequest {
		return "", &berth.Error{Status: resp.StatusCode, Detail: string(reply)}
	}
	return string(reply), err
}

func isRefusal(err error) bool {
	problem, ok := errors.AsType[*berth.Error](err)
	return ok && problem.Status < http.StatusInternalServerError
}

// wantRefusal takes the error of a request that must be refused with a status.
func wantRefusal(err error, status int) error {
	if problem, ok := errors.AsType[*berth.Error](err); ok && problem.Status == status {
		return nil
	}
	return cmp.Or(err, fmt.Errorf("a request was taken, want %d", status))
}

// beRefused makes a request whose first part is sound, and whose rest is not. It must change nothing.
func (u *user) beRefused(l *ledger) error {
	before, err := u.client.Chat(u.ctx, l.ID)
	if err != nil {
		return err
	}
	switch content := u.content(); u.r.IntN(4) {
	case 0:
		files := []berth.Attachment{{Name: uploadName, Content: []byte(content)}, {Path: "missing"}}
		err = wantRefusal(u.post("/v1/chats/"+l.ID+"/turns", "application/json", marshal(berth.Message{Text: "TEXT", Files: files})), http.StatusNotFound)
	case 1:
		part := fmt.Sprintf("--edge\r\nContent-Disposition: form-data; name=file; filename=%s\r\n\r\n%s\r\n", uploadName, content)
		err = wantRefusal(u.post("/v1/chats/"+l.ID+"/uploads", "multipart/form-data; boundary=edge", part+part), http.StatusBadRequest)
		if err != nil { // The server may have been killed before it could take the first file back.
			l.mayHaveUploaded(digestOf(content))
		}
	case 2:
		file := func(url string) object {
			return object{"type": "file", "filename": uploadName, "mediaType": "text/csv", "url": url}
		}
		err = wantRefusal(u.redo(l, file("data:,sound"), file("data:;base64,!")), http.StatusUnprocessableEntity)
	case 3:
		if before.Turns == 0 {
			return errNotYet
		}
		err = wantRefusal(l.RewindTo(u.ctx, berth.RewindOptions{BeforeTurn: new(before.Turns + 1)}), http.StatusNotFound)
	}
	if err != nil {
		return err
	}
	after, err := u.client.Chat(u.ctx, l.ID)
	if err != nil {
		return err
	}
	if after.LastSeq != before.LastSeq {
		u.t.Errorf("chat %s: a refused request took the log from %d to %d", l.ID, before.LastSeq, after.LastSeq)
	}
	return u.look(l)
}

// overfill has a turn make a file and go over the disk limit. Nothing may take that file back until the user says so.
func (u *user) overfill(l *ledger) error {
	if len(l.turnsWith(pastTurn.hasStart)) == 0 {
		return errNotYet
	}
	mark := u.mark()
	l.overfull = true
	if err := u.send(l, "SHELL printf "+mark+" > made; "+fillDisk, plan{want: "disk_limit", made: mark}); err != nil {
		return err
	}
	for _, try := range []func(*ledger) error{u.rewind, u.regenerate} {
		if u.killed() {
			return errors.New("the ballast may be gone")
		}
		err := try(l)
		if err == nil && u.clustered() { // Parking has saved the files, and this node has none of its own.
			return u.checkLeft(l, "made", mark)
		}
		if err := wantRefusal(err, http.StatusConflict); err != nil && !errors.Is(err, errNotYet) {
			return err
		}
	}
	if err := anyOf(u.r, u.look, u.write, u.upload)(l); err != nil {
		return err
	}
	if u.r.IntN(2) == 0 {
		return u.goBack(l, true)
	}
	return u.unload(l)
}

// checkLeft checks a file among those that the chat's last rewind has left behind.
func (u *user) checkLeft(l *ledger, name, want string) error {
	var left string
	for e, err := range l.Events(u.ctx, 0) {
		if err != nil {
			return err
		}
		if rewound, ok := e.Data.(event.ChatRewound); ok {
			left = rewound.SnapshotID
		}
	}
	got, err := u.request(http.MethodGet, "/v1/snapshots/"+left+"/files/"+name, "", "")
	if err == nil && got != want {
		u.t.Errorf("chat %s: a rewind has lost %s: it left %q, want %q", l.ID, name, got, want)
	}
	return err
}

// unload has a turn delete the ballast. Codex would refuse "rm -f".
func (u *user) unload(l *ledger) error {
	if err := u.send(l, "SHELL find . -name ballast -delete", plan{want: "completed"}); err != nil || !l.overfull {
		return err
	}
	return errors.New("the turn was cut short")
}
