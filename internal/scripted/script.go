package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/berth/berth/event"
)

// A message is one piece of text from a request's history, oldest first.
type message struct {
	text     string
	fromTool bool
}

// A reply is what to answer, whatever the provider.
type reply struct {
	status  int                // an HTTP error, if not zero
	final   bool               // which is not to be retried
	finish  event.FinishReason // why the reply ends early, if it does
	thought string
	words   []string
	pause   time.Duration // between words
	stop    bool          // end the stream, cleanly, after two words
	cut     bool          // drop the connection after two words
	fail    bool          // end the stream with an error after two words
	silence time.Duration // before the headers, and again after the first word
	used    int           // the input tokens to report, if not the usual
	call    *call
	todos   []todo // a to-do list to send, in place of call
}

// inputTokens is what a reply says that its request has cost, the cached ones included.
func (r reply) inputTokens() int { return cmp.Or(r.used, 100) }

// A call is a use of one of the CLI's tools. One of its groups is set.
type call struct {
	command string

	path, content string

	read string

	task  string // for a new subagent
	await bool   // that subagent's answer

	server, tool string // With no server, the tool is one of the CLI's own.
	arguments    json.RawMessage
}

const (
	maxWords = 1_000_000
	// errorRetries is how often an ERR may be retried, so that a test of a failure need not wait for minutes.
	errorRetries = 4
)

var (
	keyword   = regexp.MustCompile(`(?:^|\s)(TEXT|SLOW|FAST|SAY|THINK|SHELL|WRITE|READ|TOOL|MCP|RECALL|SIZE|ERR[45]\d\d|CUT|WAVER|LENGTH|REFUSE|TRUNCATE|OVERLOAD|SILENT|COMPACT|USED|SUBAGENT|EFFORT|FLAKY|ASK|DEMO|PLAN|RESULT|MISFIT|FORM|APP)\b ?(.*)`)
	flakiness = regexp.MustCompile(`\bFLAKY (\d+) (\w+)`)
	greeting  = []string{"Hello ", "from ", "the ", "scripted ", "model."}
)

// isPrompt tells a user's words from the context that CLIs send in the user's role.
func (m message) isPrompt() bool {
	text := strings.TrimSpace(m.text)
	return !m.fromTool && !strings.HasPrefix(text, "<") && !strings.HasPrefix(text, "# AGENTS.md") && !strings.HasPrefix(text, "[System") && !strings.HasPrefix(text, "[Image: ")
}

// script chooses the reply to a request. With buildsApps, a message that has no keyword is about the app.
func (m *Model) script(req request, buildsApps bool) reply {
	history := req.history()
	var prompts, outputs []string
	var context, before string // what came just before the latest prompt; and the latest text
	var corrections int        // of a result, since the latest prompt
	for _, msg := range history {
		switch {
		case msg.fromTool:
			outputs = append(outputs, msg.text)
		case strings.HasPrefix(msg.text, correctionPrefix):
			corrections++
		case msg.isPrompt():
			prompts, outputs, corrections, context = append(prompts, msg.text), nil, 0, before
		}
		before = msg.text
	}
	if len(prompts) == 0 {
		return reply{words: greeting}
	}
	prompt := prompts[len(prompts)-1]
	if answers, ok := strings.CutPrefix(prompt, resumed); ok {
		return reply{words: []string{"Tool said: ", strings.TrimSpace(answers)}}
	}
	word, arg := "TEXT", ""
	if match := keyword.FindStringSubmatch(prompt); match != nil {
		word, arg = match[1], match[2]
	} else if buildsApps {
		word, arg = "APP", prompt
	} else if fillRequest.MatchString(prompt) {
		return receipt(prompt, context, outputs)
	}
	switch {
	case word == "DEMO":
		return demo(outputs)
	case word == "PLAN":
		return workThrough(arg, len(outputs))
	case word == "RESULT":
		return fenced(arg)
	case word == "MISFIT":
		return misfit(arg, corrections)
	case word == "APP":
		return app(arg, outputs)
	case word == "FORM":
		var values map[string]any
		_ = json.NewDecoder(strings.NewReader(arg)).Decode(&values) // With none, it only reads the page.
		return form(values, outputs)
	case word == "SUBAGENT":
		return delegate(arg, outputs)
	case word == "EFFORT":
		return reply{words: []string{"Effort: ", cmp.Or(req.effort(), "none")}}
	case len(outputs) > 0:
		output := outputs[len(outputs)-1]
		return m.flaky(prompt, output, reply{words: []string{"Tool said: ", output}})
	case word == "RECALL":
		return reply{words: []string{"First prompt: ", prompts[0]}}
	case word == "SIZE":
		return reply{words: []string{fmt.Sprintf("%d chars", utf8.RuneCountInString(prompt))}}
	case word == "FLAKY":
		return m.flaky(prompt, prompt, reply{words: greeting})
	}
	r := answer(word, arg)
	r.final = r.status != 0 && !m.stillFailing(fmt.Sprint(len(history), prompt), errorRetries)
	return r
}

// answer returns the reply to a keyword that needs no history.
func answer(word, arg string) reply {
	head, rest, _ := strings.Cut(arg, " ")
	switch word {
	case "SLOW":
		return reply{words: numbered(head), pause: 100 * time.Millisecond}
	case "FAST":
		return reply{words: numbered(head)}
	case "SAY":
		var text string
		if json.Unmarshal([]byte(arg), &text) != nil {
			text = arg
		}
		return reply{words: strings.Split(text, "")}
	case "THINK":
		return reply{thought: "**Planning** I should greet the user.", words: greeting}
	case "CUT":
		return reply{words: greeting, cut: true}
	case "WAVER":
		return reply{words: []string{"Good ", "morning ", "to ", "you."}, cut: true}
	case "LENGTH":
		return reply{words: greeting[:3], finish: event.Length}
	case "REFUSE":
		return reply{words: greeting[:3], finish: event.ContentFilter}
	case "READ":
		return reply{call: &call{read: path.Join("/workspace", strings.TrimPrefix(head, "/workspace/"))}}
	case "TOOL":
		return reply{call: &call{tool: head, arguments: arguments(rest)}}
	case "ASK":
		return reply{call: &call{server: "berth", tool: "ask_questions", arguments: questions(arg)}}
	case "TRUNCATE":
		return reply{words: greeting, stop: true}
	case "OVERLOAD":
		return reply{words: greeting, fail: true}
	case "SILENT":
		silence, _ := time.ParseDuration(head)
		return reply{words: greeting, silence: silence}
	case "SHELL":
		return reply{call: &call{command: cmp.Or(arg, "true")}}
	case "COMPACT":
		return reply{call: &call{command: cmp.Or(arg, "true")}, used: 990_000}
	case "USED":
		tokens, _ := strconv.Atoi(head)
		return reply{words: greeting, used: max(tokens, 100)}
	case "WRITE":
		return reply{call: &call{path: cmp.Or(head, "file.txt"), content: rest + "\n"}}
	case "MCP":
		server, tool, ok := strings.Cut(head, ".")
		if !ok {
			server, tool = "echo", head
		}
		return reply{call: &call{server: server, tool: tool, arguments: arguments(rest)}}
	}
	if status, err := strconv.Atoi(strings.TrimPrefix(word, "ERR")); err == nil && status >= 400 && status < 600 {
		return reply{status: status}
	}
	return reply{words: greeting}
}

func arguments(text string) json.RawMessage {
	if !json.Valid([]byte(text)) {
		text = "{}"
	}
	return json.RawMessage(text)
}

func numbered(count string) []string {
	n, err := strconv.Atoi(count)
	if err != nil {
		n = 50
	}
	words := make([]string, min(max(n, 1), maxWords))
	for i := range words {
		words[i] = fmt.Sprintf("w%d ", i)
	}
	return words
}

// flaky returns the failure that a FLAKY in text asks for, or else healthy.
func (m *Model) flaky(prompt, text string, healthy reply) reply {
	if match := flakiness.FindStringSubmatch(text); match != nil {
		if n, _ := strconv.Atoi(match[1]); m.stillFailing(prompt, n) {
			return answer(match[2], "")
		}
	}
	return healthy
}

// stillFailing is true the first n times that it is asked about a prompt.
func (m *Model) stillFailing(prompt string, n int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failures[prompt] >= n {
		delete(m.failures, prompt)
		return false
	}
	if m.failures == nil {
		m.failures = make(map[string]int)
	}
	m.failures[prompt]++
	return true
}

const demoProgram = `const primes = [];
for (let n = 2; primes.length < 10; n++) {
  if (primes.every((p) => n % p)) primes.push(n);
}
console.log("primes:", primes.join(" "));
`

var demoOutput = regexp.MustCompile(`primes: ([\d ]+)`)

// demo writes a program, runs it, and reports what it really printed.
func demo(outputs []string) reply {
	switch len(outputs) {
	case 0:
		return reply{thought: "**Planning** Write a small program, then run it.", call: &call{path: "primes.js", content: demoProgram}}
	case 1:
		return reply{call: &call{command: "node primes.js"}}
	}
	text := "The program failed: " + outputs[1]
	if match := demoOutput.FindStringSubmatch(outputs[1]); match != nil {
		text = "I wrote primes.js and ran it. The first ten primes are " + match[1] + "."
	}
	return reply{words: strings.SplitAfter(text, " "), pause: 40 * time.Millisecond}
}
