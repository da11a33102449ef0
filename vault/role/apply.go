package role

import (
	"cmp"
	"errors"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/signed"
	"github.com/oxygen-vcs/oxy/internal/xwing"
	"github.com/oxygen-vcs/oxy/vault"
)

// maxChallenges is how many may wait for a session's answer. A further one displaces the oldest.
const maxChallenges = 16

// Apply replays one event, and passes over any that is void or of another kind.
//
// A [*github.com/oxygen-vcs/oxy.VersionError] must stop the replay. Any other error says why the
// event is void: report it, and go on. A void event changes nothing, but is
// flagged if a session signed it after its window.
func (r *Register) Apply(e *vault.Event, rules Rules) error {
	if e.Kind != vault.KindRole || e.Void != nil {
		return nil
	}
	s, err := r.read(e.Data, e.Sequence, e.Signer, rules)
	if err != nil {
		return err
	}
	effect, err := s.judge()
	if err == nil {
		effect()
		// A record changes at most the session that it names, and one that it makes.
		for _, id := range [...]identity.ID{s.body.Session, s.id} {
			if changed := r.session(id); changed != nil {
				r.touchSession(changed)
			}
		}
		if h := r.logged[s.id]; h != nil {
			r.touchHandover(h)
		}
	} else if errors.Is(err, ErrSuperseded) {
		r.Note(s.signer, Flag{e.Sequence, s.body.kind(), s.id})
	}
	return err
}

// A step is a verified record at its place in the ledger.
type step struct {
	*Record
	register          *Register
	rules             Rules
	at                Moment
	signer, authority identity.KeyID
	relay             vault.Member
}

func (r *Register) read(data []byte, sequence uint64, relay vault.Member, rules Rules) (*step, error) {
	var e entry
	if err := cmp.Or(signed.Decode("a role event", data, 2*maxRecord, &e), signed.CheckTime("a role event", e.Time)); err != nil {
		return nil, errkind.New(ErrInvalid, "%w", err)
	}
	record, err := decodeRecord(e.Record)
	if err != nil {
		return nil, err
	}
	if record.body.Vault != rules.Keyring.Vault {
		return nil, errkind.New(ErrInvalid, "the %s was made for another vault", record.body.kind())
	}
	s := &step{Record: record, register: r, rules: rules, at: Moment{sequence, e.Time}, signer: record.envelope.Signer, relay: relay}
	for _, earlier := range r.byRole[record.body.Role] {
		s.at.Time = max(s.at.Time, earlier.Session.From.Time, earlier.Session.Retired.Time)
	}
	s.authority, err = e.Authority.key(record.id)
	return s, err
}

// judge changes nothing. It returns what the step does, if that is allowed.
func (s *step) judge() (effect func(), err error) {
	if s.body.Registration != nil {
		return s.registration()
	}
	target := s.register.session(s.body.Session)
	switch {
	case target == nil || target.Session.Role != s.body.Role:
		return nil, errkind.New(ErrNotFound, "the role %s has no session %s", s.body.Role, s.body.Session.Short())
	case s.body.Challenge != nil:
		return s.challenge(target)
	case s.body.Answer != nil:
		return s.answer(target)
	case s.body.Request != nil:
		return s.request(target)
	case s.body.Handover != nil:
		return s.handover(target)
	case s.body.Retirement != nil:
		return s.retirement(target)
	}
	return s.rotation(target)
}

func (s *step) registration() (func(), error) {
	r, body := s.register, s.body.Registration
	latest := r.byRole.last(s.body.Role)
	switch {
	case latest == nil && s.body.Session != identity.ID{}:
		return nil, errkind.New(ErrNotFound, "the role %s has no session %s to replace", s.body.Role, s.body.Session.Short())
	case latest != nil && latest.Session.ID != s.body.Session:
		return nil, &LostError{latest.Session}
	case s.rules.ended(s.signer) || r.Lapsed(s.signer) && r.byKey.last(s.signer).Session.Retired.Event != 0:
		return nil, errkind.New(ErrNotAllowed, "key %s has been retired, revoked or removed: register a new key", s.signer.Short())
	}
	if err := identity.CheckLabel(body.Label); err != nil {
		return nil, errkind.New(ErrInvalid, "%w", err)
	}
	if _, err := xwing.Seal(body.Encryption, nil, nil); err != nil {
		return nil, errkind.New(ErrInvalid, "the session's encryption key is not usable")
	}
	person, err := r.authorize(s.rules, s.body.Role, s.authority, s.relay)
	return func() {
		if latest != nil {
			r.close(latest, s.at)
		}
		r.addSession(&session{Encryption: body.Encryption, Session: Session{
			ID: s.id, Role: s.body.Role, Key: s.signer, Label: body.Label, Person: person, Relay: s.relay.Key, Replaces: s.body.Session, From: s.at,
		}})
	}, err
}

func (r *Register) close(s *session, at Moment) {
	s.Session.Until, s.Encryption, s.Challenges = cmp.Or(s.Session.Until, at), nil, nil
	for _, h := range s.given {
		h.Sealed = nil
		r.touchHandover(h)
	}
}

func (s *step) challenge(target *session) (func(), error) {
	if _, err := s.register.sender(s.rules, s.signer); err != nil {
		return nil, err
	}
	if s.signer == target.Session.Key {
		return nil, errkind.New(ErrNotAllowed, "a session cannot challenge itself, since it would know the answer")
	}
	if len(s.body.Challenge.Sealed) != challengeSize {
		return nil, errkind.New(ErrInvalid, "a challenge has %d bytes", challengeSize)
	}
	return func() {
		target.Challenges = append(target.Challenges[max(0, len(target.Challenges)+1-maxChallenges):], *s.body.Challenge)
	}, s.rules.standing(target.Session)
}

func (s *step) answer(target *session) (func(), error) {
	if s.signer != target.Session.Key {
		return nil, errkind.New(ErrNotAllowed, "only session %s answers its challenges", target.Session.ID.Short())
	}
	if err := s.rules.standing(target.Session); err != nil {
		return nil, err
	}
	digest := challengeDigest(target.Session.ID, s.body.Answer.Nonce)
	if !slices.ContainsFunc(target.Challenges, func(c challenge) bool { return c.Digest == digest }) {
		return nil, errkind.New(ErrUnverified, "that answers no open challenge to session %s", target.Session.ID.Short())
	}
	return func() { target.Session.Proven, target.Challenges = cmp.Or(target.Session.Proven, s.at.Event), nil }, nil
}

func (s *step) handover(target *session) (func(), error) {
	body := s.body.Handover
	person, err := s.register.sender(s.rules, s.signer)
	if err = cmp.Or(err, s.rules.mayReceive(target.Session), body.check()); err != nil {
		return nil, err
	}
	var asked RequestedSecret
	if body.Request != (identity.ID{}) {
		var found bool
		if asked, found = target.Session.Request.find(body.Name); !found || body.Request != target.Session.Request.ID {
			return nil, errkind.New(ErrInvalid, "the handover does not answer the latest request of session %s", target.Session.ID.Short())
		}
	}
	switch {
	case body.Head.Event < target.Session.Proven || body.Head.Event >= s.at.Event:
		return nil, errkind.New(ErrInvalid, "the sender cannot have seen the session's answer in a ledger of %d events", body.Head.Event)
	case s.register.logged[s.id] != nil:
		return nil, errkind.New(ErrInvalid, "handover %s is logged already", s.id.Short())
	}
	return func() {
		s.register.addHandover(&logged{Sealed: body.Sealed, Handover: Handover{
			ID: s.id, Role: s.body.Role, Session: s.body.Session, Name: body.Name, Need: body.Need,
			Sender: s.signer, Person: person, Head: body.Head, Logged: s.at, Request: body.Request, Access: asked.Access,
		}})
	}, nil
}

func (u Rules) mayReceive(s Session) error {
	if err := u.standing(s); err != nil || s.Proven != 0 {
		return err
	}
	return errkind.New(ErrUnchallenged, "session %s of %s has not shown that it has its encryption key: challenge it, and have it answer", s.ID.Short(), s.Role)
}

func (s *step) retirement(target *session) (_ func(), err error) {
	if target.Session.Retired.Event != 0 {
		return nil, errkind.New(ErrInvalid, "session %s is retired already", target.Session.ID.Short())
	}
	if s.signer != target.Session.Key {
		_, err = s.register.authorize(s.rules, s.body.Role, s.authority, s.relay)
	}
	return func() {
		s.register.close(target, s.at)
		target.Session.Retired = s.at
	}, err
}

func (s *step) rotation(target *session) (func(), error) {
	h := s.register.logged[s.body.Rotation.Handover]
	member, _ := s.rules.Keyring.Member(s.signer)
	person, err := s.register.sender(s.rules, s.signer)
	switch {
	case err != nil:
		return nil, err
	case h == nil || h.Handover.Session != target.Session.ID || h.Handover.Rotated.Event != 0:
		return nil, errkind.New(ErrNotFound, "session %s has no secret %s that waits to be rotated", target.Session.ID.Short(), s.body.Rotation.Handover.Short())
	case s.signer != h.Handover.Sender && member.Role != vault.RoleAdmin && (person != h.Handover.Person || !member.Role.Writes()):
		// Or else a session could strike its own secrets off the list.
		return nil, errkind.New(ErrNotAllowed, "only its sender, their person or an admin marks the secret %q as rotated", h.Handover.Name)
	}
	return func() {
		h.Handover.Rotated, h.Sealed = s.at, nil
		s.register.touchHandover(h)
	}, nil
}
