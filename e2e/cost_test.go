package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/base/safejson"
	tb "github.com/berth/berth/internal/testbed"
)

// peakMemory returns the most that a server has had at once, in MB.
func (s *server) peakMemory(t *testing.T) int {
	status := tb.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid)))(t)
	return tb.Must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1])))(t) >> 10
}

// growth returns by how many MB a server's memory peaks during f.
func (s *server) growth(t *testing.T, f func()) int {
	tb.Check(t, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", s.cmd.Process.Pid), []byte("5"), 0))
	before := s.peakMemory(t)
	f()
	return s.peakMemory(t) - before
}

func TestABodyCostsAboutItsSize(t *testing.T) {
	t.Parallel()
	s := &server{dir: filepath.Join(tb.TempDir(t), "data"), env: []string{onSQLite}, args: []string{"--pool-memory=0"}, unwatched: true}
	s.start(t)
	t.Cleanup(func() { tb.Check(t, s.stop()) })
	chat := s.chat(t, berth.ChatOptions{})
	path := "/v1/chats/" + chat.ID
	for _, c := range []struct{ path, body string }{
		{"/v1/ai/chat", `{"id":"a","messages":[{"role":"system","parts":LIST}]}`},
		{"/v1/ai/chat", `{"id":"a","messages":LIST}`},
		{"/v1/ai/chat", `{"id":"a","messages":[{"role":"user"}],"tools":{"client":LIST}}`},
		{"/v1/ai/chat", `{"id":"a","messages":[{"role":"user","parts":[{"type":"text","text":"a"}]}],"tools":{"a":{"parameters":{"type":"object","allOf":LIST}},"-":{"parameters":{}}}}`},
		{"/v1/builds", `{"steps":LIST,"cli":"none"}`},
		{"/v1/chats", `{"tools":{"browser":LIST}}`},
		{"/v1/chats", `{"tools":{"client":[{"name":"a","input_schema":{"type":"object","allOf":LIST}},{"name":"a"}]}}`},
		{path + "/turns", `{"message":"a","history":LIST}`},
		{path + "/exec", `{"cmd":"ls","args":LIST}`},
		{path + "/calls/none", `{"output":LIST}`},
		{"/agent-api/run", `{"type":"agent.run","chat_id":"a","tool_results":LIST}`},
		{"/agent-api/run", `{"type":"agent.run","files":LIST}`},
		{"/agent-api/run", `{"agent_type":LIST}`},
		{"/agent-api/build", `{"files":LIST}`},
		{"/agent-api/relay", `{"type":"relay.respond","sessionId":"a","token":"b","response":{"type":"snapshot_response","requestId":"c","fields":LIST}}`},
	} {
		for _, items := range []int{1_300_000, safejson.MaxValues - 100, 19_900} {
			body := strings.Replace(c.body, "LIST", "["+strings.Repeat("{},", items)+"{}]", 1)
			var r reply
			grown := s.growth(t, func() { r = s.request(t, "POST", c.path, body) })
			if r.status/100 != 4 || len(r.body) > 4000 || grown > 100 {
				t.Errorf("%s with %d items: %d MB for %d %.300s", c.body, items, grown, r.status, r.body)
			}
		}
	}

	output := "[" + strings.Repeat("0,", 1_000_000) + "0]"
	body := `{"id":"` + chat.ID + `","messages":[{"role":"assistant","parts":[{"type":"tool-a","output":` + output + `},{"type":"data-a","data":` + output + `}]},` +
		`{"role":"user","parts":[{"type":"text","text":"TEXT"}]}]}`
	s.request(t, "POST", "/v1/ai/chat", body).is(t, 200, "scripted")
}
