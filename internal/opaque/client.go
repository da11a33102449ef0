package opaque

import (
	"unicode/utf8"

	rfc "github.com/bytemare/opaque"
	"golang.org/x/text/unicode/norm"
)

// A Registration is a client that is choosing a password. It finishes once.
type Registration struct{ client }

// A Login is a client that is proving a password. It finishes once.
type Login struct{ client }

type client struct {
	suite
	state *rfc.Client
}

// StartRegistration returns the request for [Server.Register].
func StartRegistration(password string) (_ *Registration, request []byte, _ error) {
	return standard().startRegistration(password)
}

func (s suite) startRegistration(password string) (*Registration, []byte, error) {
	c, normal, err := s.newClient(password)
	if err != nil {
		return nil, nil, err
	}
	if utf8.RuneCount(normal) < MinPassword {
		return nil, nil, ErrPassword
	}
	request, err := c.state.RegistrationInit(normal, &s.start)
	if err != nil {
		return nil, nil, err
	}
	return &Registration{c}, request.Serialize(), nil
}

// Finish returns the record that the server keeps for the account.
func (r *Registration) Finish(name string, response []byte) (record []byte, _ error) {
	defer r.state.ClearState()
	if err := checkName(name); err != nil {
		return nil, err
	}
	message, err := r.state.Deserialize.RegistrationResponse(response)
	if err != nil {
		return nil, malformed("registration response")
	}
	clientID, serverID := r.identities(name)
	upload, _, err := r.state.RegistrationFinalize(message, clientID, serverID, &r.finish)
	if err != nil {
		return nil, err
	}
	return upload.Serialize(), nil
}

// StartLogin returns the first message, for [Server.StartLogin].
func StartLogin(password string) (_ *Login, ke1 []byte, _ error) {
	return standard().startLogin(password)
}

func (s suite) startLogin(password string) (*Login, []byte, error) {
	c, normal, err := s.newClient(password)
	if err != nil {
		return nil, nil, err
	}
	ke1, err := c.state.GenerateKE1(normal, &s.start)
	if err != nil {
		return nil, nil, err
	}
	return &Login{c}, ke1.Serialize(), nil
}

// Finish returns the last message, for [Server.FinishLogin], and a key that only
// the two sides know. The client is the first to learn of [ErrDenied], and sends
// nothing more, so a server must limit guesses at [Server.StartLogin].
func (l *Login) Finish(name string, ke2 []byte) (ke3, key []byte, _ error) {
	defer l.state.ClearState()
	if err := checkName(name); err != nil {
		return nil, nil, err
	}
	message, err := l.state.Deserialize.KE2(ke2)
	if err != nil {
		return nil, nil, malformed("login response")
	}
	clientID, serverID := l.identities(name)
	proof, key, _, err := l.state.GenerateKE3(message, clientID, serverID, &l.finish)
	if err != nil {
		return nil, nil, ErrDenied
	}
	return proof.Serialize(), key, nil
}

// newClient also normalises the password, since keyboards differ in how they
// compose an accented letter.
func (s suite) newClient(password string) (client, []byte, error) {
	if password == "" || len(password) > MaxPassword || !utf8.ValidString(password) {
		return client{}, nil, ErrPassword
	}
	c, err := s.config.Client()
	return client{s, c}, []byte(norm.NFC.String(password)), err
}
