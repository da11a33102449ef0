package policy

import (
	"cmp"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// The domains of the [identity.Signed] envelopes of approvals and receipts.
const (
	// ApprovalDomain is that of an [Approval].
	ApprovalDomain = "oxy/approval/v1"
	// ReceiptDomain is that of a [Receipt].
	ReceiptDomain = "oxy/receipt/v1"

	sourcesDomain = "oxy/sources/v1"
	maxEvidence   = 64 << 10
)

// A Candidate is what an approval or receipt is about, so that what lands is
// what was reviewed and tested.
type Candidate struct {
	// Repo is the repository.
	Repo identity.RepoID `cbor:"0,keyasint" json:"repo"`
	// Bookmark is the one to move.
	Bookmark string      `cbor:"1,keyasint" json:"bookmark"`
	Base     identity.ID `cbor:"2,keyasint" json:"base"`    // the previous move
	Sources  identity.ID `cbor:"3,keyasint" json:"sources"` // a hash of the source changes
	// Tree is the hash of the files that would result.
	Tree identity.ID `cbor:"4,keyasint" json:"tree"`
}

// Candidate returns what must be approved and tested for m to land. Sources are
// the changes as they were before any fold or settling change; none means Added.
func (m Move) Candidate(sources []identity.ID) Candidate {
	if len(sources) == 0 {
		sources = m.Added
	}
	sources = asSet(sources)
	return Candidate{m.Repo, m.Bookmark, m.Previous, codec.Sum(sourcesDomain, codec.Encode(&sources)), m.Tree}
}

// An Approval is a person's consent to a candidate.
type Approval struct {
	// Candidate is what is approved.
	Candidate Candidate `cbor:"1,keyasint" json:"candidate"`
	// Time is when the signer says that they signed.
	Time identity.Time `cbor:"2,keyasint" json:"time"`
	// Withdrawn turns it around: it cancels the signer's approvals of the candidate that are not dated after it.
	Withdrawn bool `cbor:"3,keyasint,omitempty" json:"withdrawn"`
}

type approvalWire struct {
	Version uint `cbor:"0,keyasint"`
	Approval
}

// Sign returns the approval's envelope. It counts only under an owner key.
func (a Approval) Sign(owner identity.Signer) (identity.Signed, error) {
	return signEvidence(owner, ApprovalDomain, codec.Encode(&approvalWire{signed.Version, a}), ParseApproval)
}

// ParseApproval reads the body of an approval's envelope.
func ParseApproval(body []byte) (Approval, error) {
	var wire approvalWire
	err := signed.Decode("approval", body, maxEvidence, &wire)
	return wire.Approval, cmp.Or(err, signed.CheckTime("approval", wire.Time), CheckBookmark(wire.Candidate.Bookmark))
}

// A Receipt is a runner's report of a named check on a candidate's tree.
type Receipt struct {
	// Candidate is what was checked.
	Candidate Candidate `cbor:"1,keyasint" json:"candidate"`
	// Time is when the runner says that it signed.
	Time identity.Time `cbor:"2,keyasint" json:"time"`
	// Name is what policy calls the check.
	Name string `cbor:"3,keyasint" json:"name"`
	// Passed is its outcome.
	Passed bool `cbor:"4,keyasint" json:"passed"`
	// Command is what was run, for people to read. The whole receipt fits in 64 KiB.
	Command []string `cbor:"5,keyasint,omitempty" json:"command,omitempty"`
}

type receiptWire struct {
	Version uint `cbor:"0,keyasint"`
	Receipt
}

// Sign returns the receipt's envelope.
func (r Receipt) Sign(runner identity.Signer) (identity.Signed, error) {
	return signEvidence(runner, ReceiptDomain, codec.Encode(&receiptWire{signed.Version, r}), ParseReceipt)
}

// ParseReceipt reads the body of a receipt's envelope.
func ParseReceipt(body []byte) (Receipt, error) {
	var wire receiptWire
	if err := signed.Decode("receipt", body, maxEvidence, &wire); err != nil {
		return Receipt{}, err
	}
	if reason := checkText(wire.Name, identity.MaxName); reason != "" {
		return Receipt{}, &identity.NameError{What: "receipt name", Name: wire.Name, Reason: reason}
	}
	return wire.Receipt, cmp.Or(signed.CheckTime("receipt", wire.Time), CheckBookmark(wire.Candidate.Bookmark))
}

// signEvidence signs only what parses again.
func signEvidence[T Approval | Receipt | Seal](signer identity.Signer, domain string, body []byte, parse func([]byte) (T, error)) (identity.Signed, error) {
	if _, err := parse(body); err != nil {
		return identity.Signed{}, err
	}
	envelope, _, err := identity.Sign(signer, domain, body)
	return envelope, err
}
