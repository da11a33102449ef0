package opaque

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha512"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	rfc "github.com/bytemare/opaque"
	"github.com/bytemare/opaque/message"
)

// LoginWindow is how long a login may take between its two requests.
const LoginWindow = 2 * time.Minute

const (
	secretSize  = 32
	macSize     = sha512.Size
	timeSize    = 8
	stateDomain = "oxy/hub/opaque/state/v1"
)

// A Server keeps nothing between calls, so any server with the same secret can
// take the next one. It is safe for concurrent use.
type Server struct {
	suite
	keys rfc.ServerKeyMaterial
	fake []byte // the record of every unknown name
	seal cipher.AEAD
}

// NewServerSecret returns a secret for [NewServer]. Every record depends on it.
func NewServerSecret() []byte { return rfc.RandomBytes(secretSize) }

// NewServer derives all of a server's keys from its secret.
func NewServer(secret []byte) (*Server, error) {
	if len(secret) != secretSize {
		return nil, fmt.Errorf("the secret for passwords has %d bytes, not %d", len(secret), secretSize)
	}
	s := &Server{suite: standard()}
	const keysDomain = "oxy/hub/opaque/keys/v1"
	derived, err := hkdf.Key(sha512.New, secret, nil, keysDomain, 5*sha512.Size)
	if err != nil {
		return nil, err
	}
	parts := slices.Collect(slices.Chunk(derived, sha512.Size))
	group := s.config.AKE.Group()
	private := group.HashToScalar(parts[0], []byte(keysDomain))
	s.keys = rfc.ServerKeyMaterial{
		PrivateKey:     private,
		PublicKeyBytes: group.Base().Multiply(private).Encode(),
		OPRFGlobalSeed: parts[1],
	}
	s.fake = fakeRecord(group.HashToGroup(parts[2], []byte(keysDomain)).Encode(), parts[3])
	block, err := aes.NewCipher(parts[4][:32])
	if err != nil {
		return nil, err
	}
	s.seal, err = cipher.NewGCMWithRandomNonce(block)
	return s, err
}

func fakeRecord(publicKey, maskingKey []byte) []byte {
	const nonceSize = 32
	return slices.Concat(publicKey, maskingKey, make([]byte, nonceSize+macSize))
}

// Register answers [StartRegistration]. Together with any one login response,
// each answer tests a guess at that name's password. So refuse a stranger a name
// that is taken before calling it, or count the call as a login.
func (s *Server) Register(name string, request []byte) (response []byte, _ error) {
	server, err := s.serverFor(name)
	if err != nil {
		return nil, err
	}
	parsed, err := server.Deserialize.RegistrationRequest(request)
	if err != nil {
		return nil, malformed("registration request")
	}
	answer, err := server.RegistrationResponse(parsed, []byte(name), nil)
	if err != nil {
		return nil, err
	}
	return answer.Serialize(), nil
}

// CheckRecord refuses what could not be used in a login.
func CheckRecord(record []byte) error {
	parser, err := standard().config.Deserializer()
	if err != nil {
		return err
	}
	if _, err := parser.RegistrationRecord(record); err != nil {
		return malformed("record")
	}
	return nil
}

// StartLogin answers a client's first message. For an unknown name the record is
// nil, and the same work gives an answer that looks the same. The state is
// sealed: it may be stored, or travel with the client.
func (s *Server) StartLogin(name string, record, ke1 []byte) (ke2, state []byte, _ error) {
	server, err := s.serverFor(name)
	if err != nil {
		return nil, nil, err
	}
	request, err := server.Deserialize.KE1(ke1)
	if err != nil {
		return nil, nil, malformed("login request")
	}
	stored, err := server.Deserialize.RegistrationRecord(s.orFake(record))
	if err != nil {
		return nil, nil, malformed("record")
	}
	account := &rfc.ClientRecord{RegistrationRecord: stored, CredentialIdentifier: []byte(name)}
	account.ClientIdentity, _ = s.identities(name)
	answer, secrets, err := server.GenerateKE2(request, account, &s.respond)
	if err != nil {
		return nil, nil, err
	}
	expires := binary.BigEndian.AppendUint64(nil, uint64(time.Now().Add(LoginWindow).Unix()))
	state = s.seal.Seal(nil, nil, slices.Concat(expires, secrets.ClientMAC, secrets.SessionSecret), s.subject(name, record))
	return answer.Serialize(), state, nil
}

// FinishLogin checks the client's proof against the account's present record, so
// a new password ends the logins under way. It returns the key that the client
// has. The same proof passes again within [LoginWindow], with the same key: the
// caller must accept each state, or each key, only once.
func (s *Server) FinishLogin(name string, record, state, ke3 []byte) (key []byte, _ error) {
	server, err := s.serverFor(name)
	if err != nil {
		return nil, err
	}
	if len(ke3) != macSize {
		return nil, malformed("login proof")
	}
	plain, err := s.seal.Open(nil, nil, state, s.subject(name, record))
	if err != nil {
		return nil, ErrDenied
	}
	expires, mac, key := binary.BigEndian.Uint64(plain), plain[timeSize:][:macSize], plain[timeSize+macSize:]
	if time.Now().Unix() > int64(expires) {
		return nil, ErrExpired
	}
	if server.LoginFinish(&message.KE3{ClientMac: ke3}, mac) != nil {
		return nil, ErrDenied
	}
	return key, nil
}

func (s *Server) orFake(record []byte) []byte {
	if record == nil {
		return s.fake
	}
	return record
}

func (s *Server) subject(name string, record []byte) []byte {
	sum := sha512.Sum512(s.orFake(record))
	return slices.Concat([]byte(stateDomain), sum[:], []byte(name))
}

func (s *Server) serverFor(name string) (*rfc.Server, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	server, err := s.config.Server()
	if err != nil {
		return nil, err
	}
	keys := s.keys
	_, keys.Identity = s.identities(name)
	server.ServerKeyMaterial = &keys
	return server, nil
}
