package codingtools

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
)

// A model answers the prompt "play NAME" with the tool calls in the file NAME.play, one to a line
// and to a request, and then with "Done". It leaves the latest request in NAME.seen.
type model struct {
	dir    string
	serial atomic.Int64
}

var (
	prompt = regexp.MustCompile(`"play (\w+)"`)
	called = regexp.MustCompile(`"type":"(tool_use|custom_tool_call)"`)
)

func (m *model) handler() http.Handler {
	mux := http.NewServeMux()
	for path, answer := range map[string]func(w io.Writer, id, tool, input string){"/v1/messages": answerClaude, "/v1/responses": answerCodex} {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			call, err := m.next(r.Body)
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			tool, input, _ := strings.Cut(call, " ")
			w.Header().Set("Content-Type", "text/event-stream")
			answer(w, fmt.Sprint("id_", m.serial.Add(1)), tool, input)
		})
	}
	return mux
}

// next returns the call that follows those in a request, or "".
func (m *model) next(body io.Reader) (string, error) {
	request, err := io.ReadAll(body)
	match := prompt.FindSubmatch(request)
	if err != nil || match == nil {
		return "", err
	}
	name := filepath.Join(m.dir, string(match[1]))
	play, err := os.ReadFile(name + ".play")
	if err != nil {
		return "", err
	}
	calls := strings.Split(string(play), "\n")
	return calls[min(len(called.FindAll(request, -1)), len(calls)-1)], os.WriteFile(name+".seen", request, 0o666)
}

// answerClaude speaks Anthropic's Messages API.
func answerClaude(w io.Writer, id, tool, input string) {
	block, delta, reason := `"type":"text","text":""`, `"type":"text_delta","text":"Done"`, "end_turn"
	if tool != "" {
		block = fmt.Sprintf(`"type":"tool_use","id":%q,"name":%q,"input":{}`, id, tool)
		delta, reason = `"type":"input_json_delta","partial_json":`+quote(input), "tool_use"
	}
	send(w, "message_start", `,"message":{"id":%q,"type":"message","role":"assistant","model":"scripted","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`, id)
	send(w, "content_block_start", `,"index":0,"content_block":{%s}`, block)
	send(w, "content_block_delta", `,"index":0,"delta":{%s}`, delta)
	send(w, "content_block_stop", `,"index":0`)
	send(w, "message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":1}`, reason)
	send(w, "message_stop", "")
}

// answerCodex speaks OpenAI's Responses API.
func answerCodex(w io.Writer, id, tool, input string) {
	item := `"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done"}]`
	if tool != "" {
		item = fmt.Sprintf(`"type":"custom_tool_call","call_id":%q,"name":%q,"input":%s`, id, tool, quote(input))
	}
	send(w, "response.created", `,"response":{"id":%q}`, id)
	send(w, "response.output_item.done", `,"item":{%s}`, item)
	send(w, "response.completed", `,"response":{"id":%q}`, id)
}

func send(w io.Writer, event, format string, args ...any) {
	fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", event, fmt.Sprintf(format, args...))
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}
