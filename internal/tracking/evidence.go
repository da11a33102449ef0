package tracking

import (
	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
)

// A remote may hold a statement that the repository has undone or replaced,
// and takes only a later one in its place. So these look at every copy.

// NextApproval is [trust.NextApproval], now, against all that is known of a signer.
func NextApproval(k *work.Attempt, signer identity.KeyID, next policy.Approval) (_ policy.Approval, held bool, err error) {
	keys, err := copiesOf(k, trust.ApprovalKey(next.Candidate, signer))
	if next.Time = k.Now; err != nil {
		return next, false, err
	}
	return trust.NextApproval(k, keys, next)
}

// NextReceipt is [trust.NextReceipt] in the same way.
func NextReceipt(k *work.Attempt, signer identity.KeyID, next policy.Receipt) (policy.Receipt, error) {
	keys, err := copiesOf(k, trust.ReceiptKey(next.Candidate, signer, next.Name))
	if next.Time = k.Now; err != nil {
		return next, err
	}
	return trust.NextReceipt(k, keys, next)
}

func copiesOf(k *work.Attempt, key []byte) ([][]byte, error) {
	remotes, err := Remotes(k)
	keys := [][]byte{key}
	for _, r := range remotes {
		keys = append(keys, r.Ledger.EvidenceKey(key))
	}
	return keys, err
}

// Approved returns what anyone has approved for the move that follows base on a bookmark, with repeats.
func Approved(k *work.Attempt, bookmark string, base identity.ID) (candidates []policy.Candidate, _ error) {
	remotes, err := Remotes(k)
	if err != nil {
		return nil, err
	}
	all, err := trust.LoadEvidence(k.Batch, bookmark, base)
	for i := 0; i < len(remotes) && err == nil; i++ {
		var held trust.Evidence
		held, err = remotes[i].Ledger.Evidence(k.Batch, bookmark, base)
		all.Approvals = append(all.Approvals, held.Approvals...)
	}
	for _, envelope := range all.Approvals {
		if a, malformed := policy.ParseApproval(envelope.Body); malformed == nil && !a.Withdrawn {
			candidates = append(candidates, a.Candidate)
		}
	}
	return candidates, err
}
