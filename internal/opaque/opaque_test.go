package opaque

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

const name, password = "owner", "caf\u00e9 au lait"

// newServer always has the same secret, like a replica.
func newServer(t *testing.T) *Server {
	t.Helper()
	s, err := NewServer(bytes.Repeat([]byte{7}, secretSize))
	require.NoError(t, err)
	return s
}

// quick skips Argon2id.
func quick() suite {
	s := standard()
	s.config.KSF, s.finish.KSFParameters = 0, nil
	return s
}

func register(t *testing.T, s suite) (record []byte) {
	t.Helper()
	registration, request, err := s.startRegistration(password)
	require.NoError(t, err)
	response, err := newServer(t).Register(name, request)
	require.NoError(t, err)
	record, err = registration.Finish(name, response)
	require.NoError(t, err)
	require.NoError(t, CheckRecord(record))
	return record
}

type exchange struct{ ke1, ke2, state, ke3, key []byte }

func logIn(s suite, server *Server, name, password string, record []byte) (e exchange, err error) {
	var login *Login
	if login, e.ke1, err = s.startLogin(password); err != nil {
		return e, err
	}
	if e.ke2, e.state, err = server.StartLogin(name, record, e.ke1); err != nil {
		return e, err
	}
	e.ke3, e.key, err = login.Finish(name, e.ke2)
	return e, err
}

// A change to a key's derivation or to the cost would lock everybody out.
func TestStoredRecordStillLogsIn(t *testing.T) {
	record, err := hex.DecodeString(storedRecord)
	require.NoError(t, err)
	e, err := logIn(standard(), newServer(t), name, "cafe\u0301 au lait", record)
	require.NoError(t, err, "the same password, typed with a combining accent")
	key, err := newServer(t).FinishLogin(name, record, e.state, e.ke3)
	require.NoError(t, err)
	require.Equal(t, e.key, key)
	require.Len(t, key, 64)
	require.NotContains(t, string(e.state), string(key))

	_, err = logIn(quick(), newServer(t), name, password, record)
	require.ErrorIs(t, err, ErrDenied)
}

func TestUnknownNameLooksLikeWrongPassword(t *testing.T) {
	record := register(t, quick())
	wrong, err := logIn(quick(), newServer(t), name, "Caf\u00e9 au lait", record)
	require.Equal(t, ErrDenied, err)
	unknown, err := logIn(quick(), newServer(t), "nobody", password, nil)
	require.Equal(t, ErrDenied, err)
	require.Len(t, unknown.ke2, len(wrong.ke2))
	require.Len(t, unknown.state, len(wrong.state))

	// A repeated request shows a fixed part and a fresh part, with a record or without.
	const evaluated = 32
	for _, record := range [][]byte{record, nil} {
		again, state, err := newServer(t).StartLogin(name, record, wrong.ke1)
		require.NoError(t, err)
		require.Equal(t, wrong.ke2[:evaluated], again[:evaluated])
		for part := range slices.Chunk(again[evaluated:], 16) {
			require.NotContains(t, string(wrong.ke2), string(part))
			require.NotEqual(t, make([]byte, 16), part)
		}
		_, err = newServer(t).FinishLogin(name, record, state, make([]byte, macSize))
		require.Equal(t, ErrDenied, err)
	}
}

func TestProofServesOneLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, record := newServer(t), register(t, quick())
		e, err := logIn(quick(), s, name, password, record)
		require.NoError(t, err)
		other, err := logIn(quick(), s, name, password, record)
		require.NoError(t, err)
		require.NotEqual(t, e.key, other.key)
		stranger, err := NewServer(NewServerSecret())
		require.NoError(t, err)

		denied := func(_ []byte, err error) { t.Helper(); require.ErrorIs(t, err, ErrDenied) }
		denied(s.FinishLogin("reviewer", record, e.state, e.ke3))
		denied(s.FinishLogin(name, register(t, quick()), e.state, e.ke3))
		denied(s.FinishLogin(name, nil, e.state, e.ke3))
		denied(s.FinishLogin(name, record, other.state, e.ke3))
		denied(s.FinishLogin(name, record, nil, e.ke3))
		denied(stranger.FinishLogin(name, record, e.state, e.ke3))
		_, err = logIn(quick(), s, "reviewer", password, record)
		require.ErrorIs(t, err, ErrDenied, "a record under another name")

		time.Sleep(LoginWindow)
		_, err = s.FinishLogin(name, record, e.state, e.ke3)
		require.NoError(t, err)
		time.Sleep(time.Second)
		_, err = s.FinishLogin(name, record, e.state, e.ke3)
		require.ErrorIs(t, err, ErrExpired)
	})
}

func TestMalformedMessages(t *testing.T) {
	s, record := newServer(t), register(t, quick())
	e, err := logIn(quick(), s, name, password, record)
	require.NoError(t, err)
	for what, c := range map[string]struct {
		size int
		use  func([]byte) error
	}{
		"record":  {len(record), CheckRecord},
		"request": {32, func(m []byte) error { _, err := s.Register(name, m); return err }},
		"ke1":     {len(e.ke1), func(m []byte) error { _, _, err := s.StartLogin(name, record, m); return err }},
		"response": {64, func(m []byte) error {
			registration, _, _ := quick().startRegistration(password)
			_, err := registration.Finish(name, m)
			return err
		}},
		"ke2": {len(e.ke2), func(m []byte) error {
			login, _, _ := quick().startLogin(password)
			_, _, err := login.Finish(name, m)
			return err
		}},
	} {
		identity, noPoint := make([]byte, c.size), bytes.Repeat([]byte{0xff}, c.size)
		for _, message := range [][]byte{nil, identity, noPoint, identity[1:], make([]byte, 1<<20)} {
			require.ErrorIs(t, c.use(message), ErrMalformed, what)
		}
	}
	_, err = s.FinishLogin(name, record, e.state, e.ke3[1:])
	require.ErrorIs(t, err, ErrMalformed)
}

func TestLimits(t *testing.T) {
	for _, bad := range []string{"", "not UTF-8 \xff", strings.Repeat("x", MaxPassword+1)} {
		_, _, err := StartLogin(bad)
		require.ErrorIs(t, err, ErrPassword)
	}
	_, _, err := StartRegistration(strings.Repeat("e\u0301", MinPassword-1))
	require.ErrorIs(t, err, ErrPassword)
	_, request, err := StartRegistration(strings.Repeat("x", MaxPassword))
	require.NoError(t, err)
	for _, bad := range []string{"", strings.Repeat("x", MaxName+1)} {
		_, err := newServer(t).Register(bad, request)
		require.ErrorIs(t, err, ErrName)
	}
	_, err = NewServer(nil)
	require.ErrorContains(t, err, "0 bytes")
}

func TestConcurrentLogins(t *testing.T) {
	s, record := newServer(t), register(t, quick())
	var logins errgroup.Group
	for range 32 {
		logins.Go(func() error {
			e, err := logIn(quick(), s, name, password, record)
			if err == nil {
				_, err = s.FinishLogin(name, record, e.state, e.ke3)
			}
			return err
		})
	}
	require.NoError(t, logins.Wait())
}

const storedRecord = "" +
	"9432395f7792fb7a811061b4de4675025ca6db8aec53e57ac93d49dae6b72d3f9e01499cab6071cc1a8d6c0d95793203" +
	"fa3546294f87ee7924d06c75ac6229e56c4a0c7f6687ded1098eaf82959efcb07650c26abf2893885cee07ac9bc4ceed" +
	"0eb01ab680f98e7db4f8cb9de5ca775421e108f1dfdda3aa209fcf615eaf5bedba2eefb8b6e46b53ef42db266fd43bcc" +
	"c031e3b1b9dd7c3f795e572b25114c8da3cc92c96c6b435ff7af4760a2b468b87c8d9a49b52dae57747a40b1a66090a7"
