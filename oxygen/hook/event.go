package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// MaxEvent is the size limit of an event, which holds a tool's whole input and output.
const MaxEvent = 128 << 20

// An Event is what a tool writes to a hook's standard input. [Read] returns one.
type Event struct{ read event }

type event struct {
	Name string `json:"hook_event_name"`
	Cwd  string `json:"cwd"`
	// Turn comes only from Codex.
	Turn string `json:"turn_id"`
	call
	Calls []call `json:"tool_calls"`

	Worktree     string `json:"name"`
	WorktreePath string `json:"worktree_path"`
}

// A call is one use of a tool. Each tool has its own shape of input.
type call struct {
	Tool   string          `json:"tool_name"`
	Input  json.RawMessage `json:"tool_input"`
	Failed failure         `json:"tool_response"`
}

// A failure is whether a response says that the call failed. The response itself is not kept.
type failure bool

func (f *failure) UnmarshalJSON(response []byte) error {
	for _, start := range []string{`"<tool_use_error>`, `"The user doesn't want`, `"Permission `, `"apply_patch verification failed`} {
		if bytes.HasPrefix(response, []byte(start)) {
			*f = true
		}
	}
	return nil
}

// Read reads one event, and does not wait for anything after it.
func Read(from io.Reader) (Event, error) {
	e, err := readEvent(from)
	return Event{e}, errkind.With(oxygen.ErrInvalid, err)
}

func readEvent(from io.Reader) (e event, err error) {
	limited := &io.LimitedReader{R: from, N: MaxEvent}
	err = json.NewDecoder(limited).Decode(&e)
	mistyped, _ := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case err != nil && mistyped == nil && limited.N == 0:
		return e, fmt.Errorf("the event is larger than %d MiB", MaxEvent>>20)
	case errors.Is(err, io.EOF):
		return e, errors.New("there is no event on standard input")
	case err != nil && mistyped == nil:
		return e, fmt.Errorf("the event is not valid JSON: %w", err)
	case e.Name == "":
		return e, errors.New(`the event is not a JSON object with a "hook_event_name"`)
	case mistyped != nil && mistyped.Field == "cwd" && e.known():
		return e, errors.New(`the event's "cwd" is not a string`)
	}
	return e, nil // other events may use these fields' names for something else
}

// known reports whether there is anything to do for an event of this kind.
func (e event) known() bool {
	return slices.Contains([]string{
		sessionStart, sessionEnd, toolUsed, toolFailed, toolBatch, stop, subagentStop, worktreeCreate, worktreeRemove,
	}, e.Name)
}

// ShowsWarnings reports whether the tool shows a "systemMessage" in the answer.
// For the other events it drops that, or takes the answer for a path.
func (e Event) ShowsWarnings() bool {
	return !slices.Contains([]string{worktreeCreate, worktreeRemove, sessionEnd}, e.read.Name)
}

// sender returns the tool that the event looks to be from.
func (e event) sender() Tool {
	if e.Turn != "" || e.Tool == "apply_patch" {
		return Codex
	}
	return Claude
}

func (e event) calls() []call {
	switch e.Name {
	case toolBatch:
		return e.Calls
	case toolUsed, toolFailed:
		return []call{e.call}
	}
	return nil
}

// written returns the paths that the event's calls say they have written.
func (e event) written() (paths []string) {
	for _, c := range e.calls() {
		if e.Name != toolFailed && !c.Failed {
			paths = append(paths, c.written()...)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

func (c call) written() []string {
	var input struct {
		File     string `json:"file_path"`
		Notebook string `json:"notebook_path"`
		Command  string `json:"command"`
	}
	switch c.Tool {
	case "Write", "Edit", "MultiEdit", "NotebookEdit", "apply_patch":
		_ = json.Unmarshal(c.Input, &input) // input of another shape names nothing
	}
	return append(patched(input.Command), input.File, input.Notebook)
}

// patched returns the files in a patch of Codex's. Lines of content begin with a space, + or -.
func patched(patch string) (paths []string) {
	for line := range strings.Lines(patch) {
		for _, header := range []string{"*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "} {
			if path, found := strings.CutPrefix(line, header); found {
				paths = append(paths, strings.TrimSpace(path))
			}
		}
	}
	return paths
}
