package opaque

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bytemare/ecc"
	rfc "github.com/bytemare/opaque"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

type vector struct {
	Config struct {
		Context     hexBytes
		Group, Fake string
	}
	Inputs, Outputs map[string]hexBytes
}

// The module carries the vectors of RFC 9807's appendix C.
func vectors(t *testing.T, fake string) (chosen []vector) {
	t.Helper()
	dir, err := exec.Command(testenv.Program(t, "go"), "list", "-m", "-f", "{{.Dir}}", "github.com/bytemare/opaque").Output()
	require.NoError(t, err)
	data, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "tests", "vectors.json"))
	require.NoError(t, err)
	var all []vector
	require.NoError(t, json.Unmarshal(data, &all))
	for _, v := range all {
		if v.Config.Group == "ristretto255" && v.Config.Fake == fake {
			chosen = append(chosen, v)
		}
	}
	require.NotEmpty(t, chosen)
	return chosen
}

func (v vector) scalar(t *testing.T, name string) *ecc.Scalar {
	t.Helper()
	scalar := ecc.Ristretto255Sha512.NewScalar()
	require.NoError(t, scalar.Decode(v.Inputs[name]))
	return scalar
}

func (v vector) server(t *testing.T) *Server {
	t.Helper()
	s, in := newServer(t), v.Inputs
	s.config.KSF, s.config.Context = 0, v.Config.Context
	s.identities = func(string) (client, server []byte) { return in["client_identity"], in["server_identity"] }
	s.start = rfc.ClientOptions{AKE: &rfc.AKEOptions{SecretKeyShareSeed: in["client_keyshare_seed"], Nonce: in["client_nonce"]}}
	s.finish = rfc.ClientOptions{RegistrationEnvelopeNonce: in["envelope_nonce"]}
	s.respond = rfc.ServerOptions{
		MaskingNonce: in["masking_nonce"],
		AKE:          &rfc.AKEOptions{SecretKeyShareSeed: in["server_keyshare_seed"], Nonce: in["server_nonce"]},
	}
	s.keys = rfc.ServerKeyMaterial{
		PrivateKey: v.scalar(t, "server_private_key"), PublicKeyBytes: in["server_public_key"], OPRFGlobalSeed: in["oprf_seed"],
	}
	return s
}

func TestRealVectors(t *testing.T) {
	for _, v := range vectors(t, "False") {
		same := func(output string, got []byte, err error) {
			t.Helper()
			require.NoError(t, err, output)
			require.Equal(t, []byte(v.Outputs[output]), got, output)
		}
		s := v.server(t)
		name, password := string(v.Inputs["credential_identifier"]), string(v.Inputs["password"])

		s.start.OPRFBlind = v.scalar(t, "blind_registration")
		registration, request, err := s.startRegistration(password)
		same("registration_request", request, err)
		response, err := s.Register(name, request)
		same("registration_response", response, err)
		record, err := registration.Finish(name, response)
		same("registration_upload", record, err)

		s.start.OPRFBlind = v.scalar(t, "blind_login")
		login, ke1, err := s.startLogin(password)
		same("KE1", ke1, err)
		ke2, state, err := s.StartLogin(name, record, ke1)
		same("KE2", ke2, err)
		ke3, key, err := login.Finish(name, ke2)
		same("KE3", ke3, err)
		same("session_key", key, err)
		key, err = s.FinishLogin(name, record, state, ke3)
		same("session_key", key, err)
	}
}

func TestFakeVectors(t *testing.T) {
	for _, v := range vectors(t, "True") {
		s := v.server(t)
		s.fake = fakeRecord(v.Inputs["client_public_key"], v.Inputs["masking_key"])
		ke2, _, err := s.StartLogin(string(v.Inputs["credential_identifier"]), nil, v.Inputs["KE1"])
		require.NoError(t, err)
		require.Equal(t, []byte(v.Outputs["KE2"]), ke2)
	}
}
