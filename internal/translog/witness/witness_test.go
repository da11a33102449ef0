package witness_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/kv/kvtest"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
	"github.com/oxygen-vcs/oxy/internal/translog/witness"
)

// The log is not a hub's: a witness serves any log with an Ed25519 key.
const origin = "log.test/any"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sign(seed byte, name, text string) string {
	private, _, _ := wire.NewKeyPair(name, [32]byte{seed})
	return string(must(note.Sign(&note.Note{Text: text}, must(note.NewSigner(private)))))
}

func checkpoint(size int, root tlog.Hash) string {
	return sign(1, origin, fmt.Sprintf("%s\n%d\n%s\n", origin, size, root))
}

func newWitness(db *kv.DB) *witness.Witness {
	_, logKey, _ := wire.NewKeyPair(origin, [32]byte{1})
	return must(witness.New("witness.test", [32]byte{2}, db, logKey, logKey))
}

func call(w *witness.Witness, method, path, body string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	w.ServeHTTP(response, httptest.NewRequest(method, path, strings.NewReader(body)))
	return response
}

func add(w *witness.Witness, body string) *httptest.ResponseRecorder {
	return call(w, http.MethodPost, "/add-checkpoint", body)
}

func TestProtocol(t *testing.T) {
	a, b, other := tlog.RecordHash([]byte("a")), tlog.RecordHash([]byte("b")), tlog.RecordHash([]byte("other"))
	one, two, proof := checkpoint(1, a), checkpoint(2, tlog.NodeHash(a, b)), b.String()+"\n"
	latest := fmt.Sprintf("/%x/checkpoint", sha256.Sum256([]byte(origin)))
	path := filepath.Join(t.TempDir(), "witness.db")
	db := must(kv.OpenFile(path))
	require.Equal(t, 404, call(newWitness(db), http.MethodGet, latest, "").Code)

	for _, step := range []struct {
		name, body string
		status     int
	}{
		{"an empty tree with a root", "old 0\n\n" + checkpoint(0, a), 422},
		{"an empty tree", "old 0\n\n" + checkpoint(0, sha256.Sum256(nil)), 200},
		{"a proof from nothing", "old 0\n" + proof + "\n" + one, 422},
		{"the first leaf", "old 0\n\n" + one, 200},
		{"again", "old 1\n\n" + one, 200},
		{"an extension line", "old 1\n\n" + sign(1, origin, fmt.Sprintf("%s\n1\n%s\nmore\n", origin, a)), 200},
		{"another root", "old 1\n\n" + checkpoint(1, other), 422},
		{"the wrong old size", "old 0\n\n" + two, 409},
		{"no proof", "old 1\n\n" + two, 422},
		{"a fork", "old 1\n" + proof + "\n" + checkpoint(2, tlog.NodeHash(other, b)), 422},
		{"another log", "old 0\n\n" + sign(1, "else", fmt.Sprintf("else\n1\n%s\n", a)), 404},
		{"another key", "old 1\n\n" + sign(9, origin, fmt.Sprintf("%s\n1\n%s\n", origin, a)), 403},
		{"an altered size", "old 1\n\n" + strings.Replace(one, "\n1\n", "\n3\n", 1), 403},
		{"a leading zero", "old 01\n\n" + one, 400},
		{"a negative size", "old -1\n\n" + one, 400},
		{"a huge size", "old 1\n" + proof + "\n" + sign(1, origin, fmt.Sprintf("%s\n9223372036854775807\n%s\n", origin, a)), 400},
		{"a long proof", "old 1\n" + strings.Repeat(proof, 64) + "\n" + two, 400},
		{"a long body", "old 1\n\n" + one + strings.Repeat("x", 1<<20), 400},
		{"nothing", "", 400},
		{"growth", "old 1\n" + proof + "\n" + two, 200},
		{"going back", "old 2\n\n" + one, 400},
	} {
		// The witness restarts before every request.
		require.NoError(t, db.Close())
		db = must(kv.OpenFile(path))
		w := newWitness(db)
		response := add(w, step.body)
		require.Equal(t, step.status, response.Code, step.name)
		switch _, sent, _ := strings.Cut(step.body, "\n\n"); step.status {
		case 200:
			cosigned := sent + response.Body.String()
			require.Len(t, must(note.Open([]byte(cosigned), note.VerifierList(must(cosignature.NewVerifierForCosignatureV1(w.Key()))))).Sigs, 1)
			require.Equal(t, cosigned, call(w, http.MethodGet, latest, "").Body.String())
		case 409:
			require.Equal(t, "1\n", response.Body.String())
			require.Equal(t, "text/x.tlog.size", response.Header().Get("Content-Type"))
		}
	}
	require.Equal(t, 405, call(newWitness(db), http.MethodGet, "/add-checkpoint", "").Code)
	require.NoError(t, db.Close())
	require.Equal(t, 500, add(newWitness(db), "old 2\n\n"+two).Code, "no cosignature without storage")
}

func TestRivalsGetOneCosignature(t *testing.T) {
	w := newWitness(kvtest.Memory())
	var cosigned atomic.Int64
	var group sync.WaitGroup
	for n := range 16 {
		group.Go(func() {
			if add(w, "old 0\n\n"+checkpoint(1, tlog.Hash{byte(n)})).Code == 200 {
				cosigned.Add(1)
			}
		})
	}
	group.Wait()
	require.EqualValues(t, 1, cosigned.Load())
}

func TestClientStaysAtItsURL(t *testing.T) {
	var paths []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		paths = append(paths, r.URL.Path)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	_, err := must(witness.NewClient(server.URL+"/prefix/", nil)).Cosign(t.Context(), 0, nil, nil)
	server.Close()
	require.ErrorContains(t, err, "status 307")
	require.Equal(t, []string{"/prefix/add-checkpoint"}, paths)

	_, err = witness.NewClient("witness.test", nil)
	require.ErrorContains(t, err, "must begin with")
}

func FuzzAddCheckpoint(f *testing.F) {
	f.Add("old 0\n\n" + checkpoint(1, tlog.Hash{1}))
	f.Add("old 1\n" + tlog.Hash{2}.String() + "\n\n" + checkpoint(2, tlog.Hash{3}))
	f.Fuzz(func(t *testing.T, body string) {
		require.Contains(t, []int{200, 400, 403, 404, 409, 422}, add(newWitness(kvtest.Memory()), body).Code)
	})
}
