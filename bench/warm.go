package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/berth/berth/internal/agent/driver"
)

// A protocol is the least of a CLI's long-lived protocol that runs a turn.
type protocol struct {
	args   string
	open   func(*session) error
	prompt func(s *session, text string) object
	format
}

// A format tells the lines of a turn's output apart.
type format struct {
	textMark, endMark string // what only a line of text has; and only the last
	text              func(line) string
}

// A line has the fields that matter here, of the three CLIs and of berth.
type line struct {
	Text   string
	Event  struct{ Delta struct{ Text string } }
	Params struct {
		Delta  string
		Update struct{ Content struct{ Text string } }
	}
	Result struct {
		SessionID string
		Thread    struct{ ID string }
	}
}

var codexProtocol = protocol{
	args: "app-server",
	open: func(s *session) error {
		hello := object{"clientInfo": object{"name": "bench", "version": "1"}, "capabilities": object{"experimentalApi": true}}
		_, err1 := s.call("initialize", hello)
		err2 := s.stdin.Encode(object{"method": "initialized"})
		opened, err3 := s.call("thread/start", object{"cwd": s.cmd.Dir, "approvalPolicy": "never", "sandbox": "danger-full-access"})
		s.id = opened.Result.Thread.ID
		return errors.Join(err1, err2, err3)
	},
	prompt: func(s *session, text string) object {
		return s.request("turn/start", object{"threadId": s.id, "input": []object{{"type": "text", "text": text}}})
	},
	format: format{`"item/agentMessage/delta"`, `"turn/completed"`, func(l line) string { return l.Params.Delta }},
}

var geminiProtocol = protocol{
	args: "--acp --approval-mode yolo",
	open: func(s *session) error {
		_, err1 := s.call("initialize", object{"protocolVersion": 1, "clientCapabilities": object{}})
		opened, err2 := s.call("session/new", object{"cwd": s.cmd.Dir, "mcpServers": []object{}})
		s.id = opened.Result.SessionID
		return errors.Join(err1, err2)
	},
	prompt: func(s *session, text string) object {
		return s.request("session/prompt", object{"sessionId": s.id, "prompt": []object{{"type": "text", "text": text}}})
	},
	format: format{`"agent_message_chunk"`, `"stopReason"`, func(l line) string { return l.Params.Update.Content.Text }},
}

var claudeProtocol = protocol{
	args: claudePrint + " --input-format stream-json",
	open: func(*session) error { return nil },
	prompt: func(_ *session, text string) object {
		return object{"type": "user", "message": object{"role": "user", "content": text}}
	},
	format: format{`"text_delta"`, `"type":"result"`, func(l line) string { return l.Event.Delta.Text }},
}

// A session is a bare CLI that stays up between turns.
type session struct {
	protocol
	cmd      *exec.Cmd
	kill     context.CancelFunc
	stdin    *json.Encoder
	stdout   *bufio.Scanner
	id       string
	requests int
}

// sessionLimit ends a session that hangs.
const sessionLimit = 5 * time.Minute

// startWarm returns a session in a fresh home, which has had a turn.
func (cli bareCLI) startWarm(ctx context.Context, r *rig) (*session, error) {
	h, err := cli.newHome(r)
	if err != nil {
		return nil, err
	}
	ctx, kill := context.WithTimeout(ctx, sessionLimit)
	cmd := h.command(ctx, cli.warm.args)
	stdin, err1 := cmd.StdinPipe()
	stdout, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2, cmd.Start()); err != nil {
		kill()
		return nil, err
	}
	s := &session{protocol: cli.warm, cmd: cmd, kill: kill, stdin: json.NewEncoder(stdin), stdout: scanLines(stdout)}
	if err = s.open(s); err == nil {
		_, _, err = s.turn("TEXT")
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("bare %s: %w", cli.Name, err)
	}
	return s, nil
}

func (s *session) close() {
	s.kill()
	_ = s.cmd.Wait()
}

func (s *session) request(method string, params object) object {
	s.requests++
	return object{"jsonrpc": "2.0", "id": s.requests, "method": method, "params": params}
}

func (s *session) call(method string, params object) (reply line, _ error) {
	if err := s.stdin.Encode(s.request(method, params)); err != nil {
		return reply, err
	}
	for s.stdout.Scan() {
		var head struct {
			ID    int
			Error json.RawMessage
		}
		if json.Unmarshal(s.stdout.Bytes(), &head) != nil || head.ID != s.requests {
			continue
		}
		if head.Error != nil {
			return reply, fmt.Errorf("%s: %s", method, head.Error)
		}
		err := json.Unmarshal(s.stdout.Bytes(), &reply)
		return reply, err
	}
	return reply, fmt.Errorf("%s got no reply", method)
}

func (s *session) turn(text string) (timing, string, error) {
	began := time.Now()
	if err := s.stdin.Encode(s.prompt(s, text)); err != nil {
		return timing{}, "", err
	}
	return s.read(s.stdout, began)
}

func scanLines(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), driver.MaxLine)
	return lines
}

// read times a turn's output, and returns its text. It decodes nothing until
// the end, so that the reader takes no core from what it measures.
func (f format) read(lines *bufio.Scanner, began time.Time) (t timing, _ string, _ error) {
	var kept bytes.Buffer
	textMark, endMark := []byte(f.textMark), []byte(f.endMark)
	for t.finished == 0 && lines.Scan() {
		switch {
		case bytes.Contains(lines.Bytes(), textMark):
			if t.lastText = since(began); t.firstText == 0 {
				t.firstText = t.lastText
			}
			kept.Write(lines.Bytes())
		case bytes.Contains(lines.Bytes(), endMark):
			t.finished = since(began)
		}
	}
	if t.finished == 0 || t.firstText == 0 {
		return t, "", errors.Join(fmt.Errorf("a turn had no text or no end: %.300s", lines.Bytes()), lines.Err())
	}
	var text strings.Builder
	for dec := json.NewDecoder(&kept); dec.More(); {
		var l line
		if err := dec.Decode(&l); err != nil {
			return t, "", err
		}
		text.WriteString(f.text(l))
	}
	return t, text.String(), nil
}
