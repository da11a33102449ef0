package cli

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

// FuzzGitHelper gives the helper no key directory, so it opens no remote. Each option must get one line.
func FuzzGitHelper(f *testing.F) {
	for _, name := range []string{"OXY_HOME", "HOME", "XDG_CONFIG_HOME", "AppData"} {
		f.Setenv(name, "")
	}
	for _, text := range []string{"capabilities\n\n", "option cas \"refs/heads/\\303:1\"\noption depth 1\n", "option push-option default-branch=a\noption \"\n", "fetch 1 a\npush +a:b\n", "?\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var out strings.Builder
		h := &gitHelper{app: &app{ctx: t.Context(), out: &printer{buffer: bufio.NewWriter(&out)}, errOut: discardingPrinter()}, leases: map[string]string{}}
		h.location = "\x00" // which is neither a path nor a URL
		if h.converse(strings.NewReader(text)) != nil {
			return
		}
		asked := 0
		for line := range strings.Lines(text) {
			verb, _, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			if verb == "" || !strings.HasSuffix(line, "\n") {
				break
			}
			asked += map[string]int{"option": 1, "capabilities": 6}[verb]
		}
		require.Equal(t, asked, strings.Count(out.String(), "\n"))
	})
}

func FuzzConfig(f *testing.F) {
	for _, text := range []string{"[revset-aliases]\n'f(x)' = 'x'\n", "revset-aliases = {a = 'b', c.d = [{e = 1}]}", "\ufeff[[a]]", "a = "} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := parseConfig("FILE", text)
		if err != nil {
			require.ErrorContains(t, err, "FILE")
		}
		for name := range c.RevsetAliases {
			require.Contains(t, origin("FILE", text, name), "FILE")
		}
	})
}

func TestConfigLimits(t *testing.T) {
	var aliases strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&aliases, "a%d='b'\n", i)
	}
	for text, want := range map[string]string{
		aliases.String(): `:1: there is no setting "a0"`, "[revset-aliases]\n" + aliases.String(): "more than 10000 keys",
		strings.Repeat("\n", maxConfig+1): "more than 1048576 bytes",
	} {
		require.Less(t, testenv.Allocated(func() {
			_, err := parseConfig("FILE", []byte(text))
			require.ErrorContains(t, err, want)
		}), uint64(16<<20), want)
	}
}
