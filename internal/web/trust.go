package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault/hub"
)

// directory names people by their IDs.
type directory []oxygen.Identity

// NameOf returns a person's or a delegate's name, or else the start of the ID.
func (d directory) NameOf(key identity.KeyID) string {
	for _, person := range d {
		if person.ID == key {
			return person.Name
		}
		if i := slices.IndexFunc(person.Delegates, func(d oxygen.Delegate) bool { return d.Key == key }); i >= 0 {
			return string(person.Delegates[i].Kind) + ": " + person.Delegates[i].Name
		}
	}
	return key.Short()
}

type peopleView struct {
	People    directory
	Delegates paged[oxygen.Delegate]
}

func (peopleView) title() string { return "People" }

func (s *site) people(r *http.Request) (v peopleView, err error) {
	if v.People, err = s.repo.Identities(r.Context()); err != nil {
		return v, err
	}
	var delegates []oxygen.Delegate
	for _, person := range v.People {
		delegates = append(delegates, person.Delegates...)
	}
	slices.SortStableFunc(delegates, func(a, b oxygen.Delegate) int {
		return cmp.Or(rank(b.Live)-rank(a.Live), cmp.Compare(b.Since, a.Since))
	})
	v.Delegates, err = paginate(r, "page", rowsPerPage, delegates)
	return v, err
}

// byAgents selects all that agents have signed, folded or not.
const byAgents = "agents() & (all() | folded_from(all()))"

type agentChangesView struct{ paged[row] }

func (agentChangesView) title() string { return "Agents' changes" }

func (s *site) agentChanges(r *http.Request) (v agentChangesView, err error) {
	if v.Pager, err = newPager(r, "page", rowsPerPage); err != nil {
		return v, err
	}
	found, err := s.repo.Select(r.Context(), byAgents, v.Pager.SelectOptions)
	if err != nil {
		return v, err
	}
	if v.Items, err = s.rowsOf(r.Context(), found.Changes); err != nil {
		return v, err
	}
	return v, v.Pager.of(found.Total)
}

type movesView struct {
	People directory
	// Verified says that the moves have just been judged again. Only then are there Seals.
	Verified bool
	Moves    paged[oxygen.VerifiedMove]
	Seals    paged[oxygen.VerifiedSeal]
}

func (movesView) title() string { return "Moves" }

func (s *site) moves(r *http.Request) (v movesView, err error) {
	if v.People, err = s.repo.Identities(r.Context()); err != nil {
		return v, err
	}
	// Judging the moves again reads every change that they add, so it is left until it is asked for.
	var found oxygen.Verification
	if v.Verified = r.URL.Query().Has("verify"); v.Verified {
		found, err = s.repo.Verify(r.Context(), oxygen.VerifyOptions{Revset: "none()"})
	} else {
		found.Moves, err = s.repo.Moves(r.Context())
	}
	if err != nil {
		return v, err
	}
	// What fails comes first, so that no later page hides it.
	slices.SortStableFunc(found.Moves, func(a, b oxygen.VerifiedMove) int {
		return cmp.Or(rank(b.Reason != "")-rank(a.Reason != ""), cmp.Compare(b.Time, a.Time))
	})
	if v.Moves, err = paginate(r, "page", rowsPerPage, found.Moves); err == nil {
		v.Seals, err = paginate(r, "seals", rowsPerPage, found.Seals)
	}
	return v, err
}

type policyView struct {
	People directory
	Status oxygen.PolicyStatus
	Text   string
	// Next is the policy that waits for signatures, if one does.
	Next string
}

func (policyView) title() string { return "Policy" }

func (s *site) policy(r *http.Request) (v policyView, err error) {
	if v.People, err = s.repo.Identities(r.Context()); err != nil {
		return v, err
	}
	if v.Status, err = s.repo.Policy(r.Context()); err != nil {
		return v, err
	}
	if v.Text = string(v.Status.TOML()); v.Status.Waiting != nil {
		v.Next = string(v.Status.Waiting.TOML())
	}
	return v, nil
}

const remoteTimeout = 5 * time.Second

type remoteView struct {
	Remotes    remotes
	People     directory
	Status     *oxygen.VaultStatus
	Roles      []oxygen.Role
	Checkpoint *oxygen.Checkpoint
	Audit      []hub.AuditEntry
	// Problems say what could not be read, or failed verification. The page shows the rest.
	Problems []string
}

func (remoteView) title() string { return "Remote" }

func (s *site) remote(r *http.Request) (v remoteView, err error) {
	if v.Remotes, err = s.chosenRemote(r, "/trust/remote"); err != nil || v.Remotes.Remote == "" {
		return v, err
	}
	if v.People, err = s.repo.Identities(r.Context()); err != nil {
		return v, err
	}
	vault, err := s.repo.Vault(r.Context(), v.Remotes.Remote)
	if err != nil {
		return v, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), remoteTimeout)
	defer cancel()
	worked := func(err error) bool {
		if err != nil && !slices.Contains(v.Problems, err.Error()) {
			v.Problems = append(v.Problems, err.Error())
		}
		return err == nil
	}
	if status, err := vault.Status(ctx, oxygen.VaultStatusOptions{}); worked(err) {
		v.Status = &status
		v.Roles, err = vault.Roles(ctx, oxygen.WhoOptions{})
		worked(err)
	}
	if checkpoint, err := vault.Checkpoint(ctx); worked(err) && checkpoint != nil {
		if v.Checkpoint = checkpoint; v.Status != nil {
			v.Audit, err = vault.Audit(ctx, hub.AuditOptions{Limit: rowsPerPage})
			worked(err)
		}
	}
	return v, nil
}
