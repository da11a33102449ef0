package hook

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzEvent(f *testing.F) {
	for _, text := range []string{
		`{"hook_event_name":"PostToolUse","cwd":"/w","tool_name":"Edit","tool_input":{"file_path":"/w/a"},"tool_response":"<tool_use_error>"}`,
		`{"hook_event_name":"PostToolUse","turn_id":"1","tool_name":"apply_patch","tool_input":{"command":"*** Add File: a\n+1\n*** Move to: \n"}}`,
		`{"hook_event_name":"PostToolBatch","tool_calls":[{"tool_name":"Write","tool_input":{"file_path":7}},null]}`, `{"hook_event_name":"Stop","cwd":1}`, "null", "",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e, err := readEvent(strings.NewReader(text))
		if err != nil {
			require.ErrorContains(t, err, "event")
			return
		}
		require.NotEmpty(t, e.Name)
		require.NotContains(t, e.written(), "")
		again, err := readEvent(strings.NewReader(text + "anything"))
		require.NoError(t, err)
		require.Equal(t, e, again)
	})
}

// FuzzSettings installs the hooks in any settings file, and takes them out again.
func FuzzSettings(f *testing.F) {
	for _, text := range []string{"", "\ufeff{\r\n\t\"a\": [ ]\r\n}", `{"hooks":{"Stop":[3,{"hooks":[null]}],"Stop":[]},"z":1e999}`, `{"hooks":[]}`, "{", "[1]"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := loadSettings(withSettings(t, text), Claude)
		if err != nil {
			require.ErrorContains(t, err, "nothing was changed")
			return
		}
		compact := func() string {
			encoded, err := json.Marshal(json.RawMessage(s.text))
			require.NoError(t, err)
			return string(encoded)
		}
		before, had := compact(), s.installed()
		s.install("oxy hook run --tool claude")
		require.GreaterOrEqual(t, len(s.places()), len(Claude.subscriptions()))
		s.uninstall(s.found)
		if require.False(t, s.installed()); !had {
			require.Equal(t, before, compact())
		}
	})
}
