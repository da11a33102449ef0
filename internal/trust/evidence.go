package trust

import (
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/policy"
)

// evidencePrefix keeps together all that was signed for a bookmark's next move, stale or not.
func evidencePrefix(kind byte, bookmark string, base identity.ID) []byte {
	sum := codec.Sum("oxy/evidence-key/v1", base[:], []byte(bookmark))
	return append([]byte{kind}, sum[:16]...)
}

// evidenceKey has one place for each signer and name, so a newer statement replaces an older.
func evidenceKey(kind byte, c policy.Candidate, signer identity.KeyID, name string) []byte {
	return slices.Concat(evidencePrefix(kind, c.Bookmark, c.Base), c.Sources[:], c.Tree[:], signer[:], []byte(name))
}

// ApprovalKey is where, in store.Objects, an approval's envelope goes.
func ApprovalKey(c policy.Candidate, signer identity.KeyID) []byte {
	return evidenceKey(approvalObject, c, signer, "")
}

// NextApproval returns the statement that gives or withdraws an approval, dated so that it replaces
// those stored under some keys, whatever clock dated them. held says that an approval is among them.
func NextApproval(from history.Getter, keys [][]byte, next policy.Approval) (_ policy.Approval, held bool, err error) {
	claims, err := storedClaims(from, keys, policy.ApprovalDomain)
	for _, last := range claims {
		if held = held || !last.failed; next.Withdrawn {
			next.Time = max(next.Time, last.time)
		} else if last.failed {
			next.Time = max(next.Time, last.time+1)
		}
	}
	return next, held, err
}

// NextReceipt dates a failure so that it replaces the receipts stored under some keys, whatever clock dated them.
func NextReceipt(from history.Getter, keys [][]byte, next policy.Receipt) (policy.Receipt, error) {
	claims, err := storedClaims(from, keys, policy.ReceiptDomain)
	for _, last := range claims {
		if !next.Passed && !last.failed {
			next.Time = max(next.Time, last.time)
		}
	}
	return next, err
}

// storedClaims passes over what is absent, or does not parse.
func storedClaims(from history.Getter, keys [][]byte, domain string) (claims []Claim, _ error) {
	for _, key := range keys {
		data, err := from.Get(store.Objects, key)
		if err != nil {
			return nil, err
		}
		envelope, malformed := identity.ParseSigned(data)
		if claim, unreadable := ParseClaim(envelope, domain); malformed == nil && unreadable == nil {
			claims = append(claims, claim)
		}
	}
	return claims, nil
}

// ReceiptKey is where, in store.Objects, a receipt's envelope goes.
func ReceiptKey(c policy.Candidate, signer identity.KeyID, name string) []byte {
	return evidenceKey(receiptObject, c, signer, name)
}

// Evidence is approvals and receipts.
type Evidence struct {
	Approvals []identity.Signed `cbor:"0,keyasint,omitempty"`
	Receipts  []identity.Signed `cbor:"1,keyasint,omitempty"`
}

// LoadEvidence returns what has been signed for the move that follows base on a bookmark.
func LoadEvidence(b *store.Batch, bookmark string, base identity.ID) (Evidence, error) {
	return loadEvidence(b, nil, bookmark, base)
}

func loadEvidence(b *store.Batch, under []byte, bookmark string, base identity.ID) (e Evidence, err error) {
	err = b.View(func(tx *store.Tx) error {
		for kind, list := range map[byte]*[]identity.Signed{approvalObject: &e.Approvals, receiptObject: &e.Receipts} {
			err := tx.Scan(store.Objects, slices.Concat(under, evidencePrefix(kind, bookmark, base)), nil, func(_, data []byte) error {
				// What does not parse counts for nothing.
				if envelope, err := identity.ParseSigned(data); err == nil {
					*list = append(*list, envelope)
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return e, err
}

// About keeps the evidence for one candidate.
func (e Evidence) About(c policy.Candidate) Evidence {
	return Evidence{
		Approvals: slices.DeleteFunc(slices.Clone(e.Approvals), func(s identity.Signed) bool {
			a, err := policy.ParseApproval(s.Body)
			return err != nil || a.Candidate != c
		}),
		Receipts: slices.DeleteFunc(slices.Clone(e.Receipts), func(s identity.Signed) bool {
			r, err := policy.ParseReceipt(s.Body)
			return err != nil || r.Candidate != c
		}),
	}
}

// A Seal is a signed seal, with the numbers that its changes have here.
type Seal struct {
	Envelope identity.Signed  `cbor:"0,keyasint"`
	Seen     identity.Time    `cbor:"1,keyasint"`
	Numbers  []history.Number `cbor:"2,keyasint"`
}

func sealKey(id identity.ID) []byte { return append([]byte{sealObject}, id[:]...) }

// SaveSeal collects a seal.
func SaveSeal(b *store.Batch, s *Seal) identity.ID { return PutSeal(b.Put, s) }

// PutSeal is SaveSeal for a transaction too.
func PutSeal(put history.Put, s *Seal) identity.ID {
	id := s.Envelope.ID(policy.SealDomain)
	put(store.Objects, sealKey(id), codec.Encode(s))
	return id
}

// Seals returns all stored seals.
func Seals(b *store.Batch) ([]*Seal, error) { return sealsUnder(b, []byte{sealObject}) }

func sealsUnder(b *store.Batch, prefix []byte) (seals []*Seal, err error) {
	err = b.View(func(tx *store.Tx) error {
		return history.Scan(tx, store.Objects, prefix, func(_ string, s *Seal) { seals = append(seals, s) })
	})
	return seals, err
}

// FindSeal returns a stored seal, or nil.
func FindSeal(from history.Getter, id identity.ID) (*Seal, error) {
	s := &Seal{}
	if found, err := history.Load(from, store.Objects, sealKey(id), s); !found {
		return nil, err
	}
	return s, nil
}

// A Claim is what an approval or receipt says, as far as storing it needs.
type Claim struct {
	Repo identity.RepoID
	// Key is where it goes in store.Objects.
	Key []byte

	domain string
	time   identity.Time
	failed bool
}

// ParseClaim reads an approval or a receipt, by its domain.
func ParseClaim(envelope identity.Signed, domain string) (Claim, error) {
	if domain == policy.ApprovalDomain {
		a, err := policy.ParseApproval(envelope.Body)
		return Claim{a.Candidate.Repo, ApprovalKey(a.Candidate, envelope.Signer), domain, a.Time, a.Withdrawn}, err
	}
	r, err := policy.ParseReceipt(envelope.Body)
	return Claim{r.Candidate.Repo, ReceiptKey(r.Candidate, envelope.Signer, r.Name), domain, r.Time, !r.Passed}, err
}

// Replaces reports whether the claim is later than what is stored under a key. At the same time, a failure or a withdrawal is.
func (c Claim) Replaces(from history.Getter, key []byte) (bool, error) {
	claims, err := storedClaims(from, [][]byte{key}, c.domain)
	if len(claims) == 0 {
		return err == nil, err
	}
	held := claims[0]
	return c.time > held.time || c.time == held.time && c.failed && !held.failed, nil
}
