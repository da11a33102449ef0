// Package witnesstest runs a third party's witness for tests.
package witnesstest

import (
	"bufio"
	"crypto/ed25519"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

// Litewitness starts litewitness on loopback, with its key in an ssh-agent of
// its own, and has it follow the log. It returns the witness's URL and public
// key. Both programs end with the test.
func Litewitness(tb testing.TB, logKey string) (url, key string) {
	tb.Helper()
	witness, control := testenv.Program(tb, "litewitness"), testenv.Program(tb, "witnessctl")
	// A socket's path must be short, which tb.TempDir's is not.
	dir, err := os.MkdirTemp("", "witness") //nolint:usetesting // see above
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket, database := filepath.Join(dir, "agent"), filepath.Join(dir, "witness.db")
	fingerprint := startAgent(tb, socket)

	origin, _, _ := strings.Cut(logKey, "+")
	for _, args := range [][]string{{"add-log"}, {"add-key", "-key", logKey}} {
		output, err := exec.CommandContext(tb.Context(), control, append(args, "-db", database, "-origin", origin)...).CombinedOutput()
		require.NoError(tb, err, "%s", output)
	}

	// litewitness does not say which port it was given, so it is told one that was just free.
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	address := free.Addr().String()
	require.NoError(tb, free.Close())

	command := exec.Command(witness, "-name", "witness.test/lite", "-db", database, "-ssh-agent", socket, "-key", fingerprint, "-listen", address)
	log, err := command.StderrPipe()
	require.NoError(tb, err)
	start(tb, command)
	var said []string
	for lines := bufio.NewScanner(log); key == "" && lines.Scan(); {
		said = append(said, lines.Text())
		_, key, _ = strings.Cut(lines.Text(), " vkey=")
	}
	require.NotEmpty(tb, key, "litewitness gave no key: %q", said)
	go func() { _, _ = io.Copy(io.Discard, log) }()
	require.NoError(tb, dial(tb, "tcp", address).Close())
	return "http://" + address, strings.Trim(key, `"`)
}

func startAgent(tb testing.TB, socket string) (fingerprint string) {
	tb.Helper()
	start(tb, exec.Command(testenv.Program(tb, "ssh-agent"), "-D", "-a", socket))
	connection := dial(tb, "unix", socket)
	defer connection.Close()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(tb, err)
	require.NoError(tb, agent.NewClient(connection).Add(agent.AddedKey{PrivateKey: private}))
	sshKey, err := ssh.NewPublicKey(public)
	require.NoError(tb, err)
	return ssh.FingerprintSHA256(sshKey)
}

func start(tb testing.TB, command *exec.Cmd) {
	tb.Helper()
	require.NoError(tb, command.Start())
	tb.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
}

func dial(tb testing.TB, network, address string) (connection net.Conn) {
	tb.Helper()
	require.Eventually(tb, func() bool {
		var err error
		connection, err = net.Dial(network, address)
		return err == nil
	}, time.Minute, 5*time.Millisecond, "nothing listens at %s", address)
	return connection
}
