package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/sandbox"
)

func TestTheRealProgramsOverStdio(t *testing.T) {
	bin, project, home := t.TempDir(), t.TempDir(), t.TempDir()
	out, err := exec.Command("go", "build", "-o", bin, "../oxy", ".").CombinedOutput()
	require.NoError(t, err, string(out))
	path := ""
	oxy := func(args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, "oxy"), args...)
		cmd.Dir, cmd.Env = project, []string{"HOME=" + home, "OXY_HOME=" + home, "OXY_NAME=Owner", "PATH=" + path}
		return cmd
	}
	require.NoError(t, oxy("init").Run())
	require.NoError(t, oxy("agent", "start", "worker").Run())
	workspace := filepath.Join(project, ".oxy", "agents", "worker")
	require.NoError(t, os.RemoveAll(identity.Home(home).PersonDir()), "the server must need none of the person's keys")

	commits := func(name string, args ...string) {
		require.NoError(t, os.WriteFile(filepath.Join(workspace, name), []byte("new\n"), 0o666))
		client, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: oxy(args...)}, nil)
		require.NoError(t, err)
		result, err := client.CallTool(t.Context(), &sdk.CallToolParams{Name: "commit", Arguments: map[string]string{"message": name}})
		require.NoError(t, err)
		require.False(t, result.IsError)
		require.NoError(t, client.Close())
		log, err := oxy("-C", workspace, "log", "-n", "1", "--json").Output()
		require.NoError(t, err)
		require.Regexp(t, `"agent":"worker".*"message":"`+name+`"`, string(log))
	}
	fails := func(exit int, cause string, args ...string) {
		cmd := oxy(args...)
		out, _ := cmd.CombinedOutput()
		require.Contains(t, string(out), cause)
		require.Equal(t, exit, cmd.ProcessState.ExitCode())
	}
	commits("inside", "-C", workspace, "mcp")
	commits("named", "mcp", "worker")
	if sandbox.Available() == nil {
		confined := []string{"agent", "run", "worker", "--", filepath.Join(bin, "oxy")}
		commits("confined", append(confined, "mcp")...)
		fails(3, "only in its own workspace", append(confined, "-C", project, "mcp", "worker")...)
	}
	fails(3, "acts only for an agent", "mcp")
	fails(1, `no agent "nobody"`, "mcp", "nobody")

	elsewhere := t.TempDir()
	require.NoError(t, os.Rename(filepath.Join(bin, "oxy-mcp"), filepath.Join(elsewhere, "oxy-mcp")))
	fails(1, "go install ./cmd/oxy-mcp", "mcp", "worker")
	path = elsewhere
	commits("on-the-path", "mcp", "worker")
}
