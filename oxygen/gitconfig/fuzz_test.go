package gitconfig

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzParse requires that a refusal names a line, and that a value reads the same once it is quoted.
func FuzzParse(f *testing.F) {
	for _, text := range []string{"[user]\nname = a \"b # c\" ; d\n", "\ufeff[a \"b\\\"c\"]k\r\n[a.b]k=\\\n v\\t", "[a \"", "k=\\", "[", "[a]k=\"", "[a \"\\"} {
		f.Add(text)
	}
	quote := strings.NewReplacer("\\", "\\\\", "\"", "\\\"", "\n", "\\n")
	f.Fuzz(func(t *testing.T, text string) {
		settings, badLine := parse(text)
		require.LessOrEqual(t, badLine, strings.Count(text, "\n")+1)
		for _, s := range settings {
			again, badLine := parse(fmt.Sprintf("[a]k=\"%s\"", quote.Replace(s.value)))
			require.Zero(t, badLine)
			require.Equal(t, []setting{{"a.k", s.value}}, again)
		}
	})
}
