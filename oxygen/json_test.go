package oxygen_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// throughJSON checks that a result comes back from JSON as it was, and returns the JSON.
func throughJSON[T any](t *testing.T, result T) string {
	t.Helper()
	data, err := json.Marshal(result)
	require.NoError(t, err)
	var back T
	require.NoError(t, json.Unmarshal(data, &back))
	require.Equal(t, result, back)
	require.NotContains(t, strings.ToLower(string(data)), `\ufffd`)
	return string(data)
}

func TestJSONKeepsEveryByte(t *testing.T) {
	f := newFixture(t, files{"menu": "caf\xe9\n"})
	s := f.agent("waiter")
	f.commit(s, files{"menu": "\"th\u00e9\"\n"})
	f.write(f, files{"menu": "cr\xe8me\n"})
	require.Contains(t, throughJSON(t, must(f.Diff(f.ctx, oxygen.DiffOptions{}))(f)), `"patch_encoding":"base64"`)
	must(f.Commit(f.ctx, oxygen.CommitOptions{Message: "Cr\xe8me"}))(f)

	const message = `"message":"Q3LobWU="`
	require.Contains(t, throughJSON(t, must(f.Log(f.ctx, oxygen.LogOptions{}))(f)), message)
	shown := throughJSON(t, must(f.Show(f.ctx, "@", oxygen.ShowOptions{}))(f))
	require.Contains(t, shown, message)
	require.Contains(t, shown, `"diff_total":1`)
	require.Contains(t, throughJSON(t, must(f.Blame(f.ctx, "menu", oxygen.BlameOptions{}))(f)), `"text":"Y3LobWUK"`)
	throughJSON(t, must(f.Operations(f.ctx, oxygen.ListOperationsOptions{}))(f))
	throughJSON(t, oxygen.GitOrigin{Name: "Andr\xe9", Email: "\xe9@example.com"})
	throughJSON(t, oxygen.PickDependency{Message: "Cr\xe8me"})

	must(f.Merge(f.ctx, "waiter", oxygen.MergeOptions{}))(f)
	status := throughJSON(t, must(f.Status(f.ctx, oxygen.StatusOptions{}))(f))
	require.Contains(t, status, `"ancestor":"Y2Fm6Qo="`)
	require.Contains(t, status, `"ancestor_encoding":"base64"`)
	require.Contains(t, status, `"text":"Y3LobWUK","binary":false,"text_encoding":"base64"}`)
	require.Contains(t, status, `"text":"\"thé\"\n","binary":false}`, "valid text stays as it is")

	var side oxygen.ConflictSide
	require.ErrorIs(t, json.Unmarshal([]byte(`{"text":"Y2Fm","text_encoding":"hex"}`), &side), oxygen.ErrInvalid)
	require.ErrorIs(t, json.Unmarshal([]byte(`{"text":"!","text_encoding":"base64"}`), &side), oxygen.ErrInvalid)
}
