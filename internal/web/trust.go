package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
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
	for i, person := range v.People {
		v.People[i].Mine = person.Mine && s.hub == nil // a hub's keys are not its visitor's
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
	found, err := s.repo.Select(r.Context(), byAgents, oxygen.SelectOptions{Page: v.Pager.Page})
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
	// Verified is when the moves were judged again, if they were. Only then are there Seals.
	Verified identity.Time
	Failures int
	// Again is set while they are being judged.
	Again string
	Moves paged[oxygen.Move]
	Seals paged[oxygen.VerifiedSeal]
}

func (v movesView) again() string { return v.Again }

func (movesView) title() string { return "Moves" }

func (s *site) moves(r *http.Request) (v movesView, err error) {
	if v.People, err = s.repo.Identities(r.Context()); err != nil {
		return v, err
	}
	if query := r.URL.Query(); query.Has("verify") {
		run := s.verifier.await(r.Context(), s, query.Get("verify"))
		// Its other pages show this verification, and start no other.
		r = r.Clone(r.Context())
		r.URL.RawQuery = withParameters(query, "verify", run.id)[1:]
		if run.ended() {
			err = v.show(r, run)
			return v, err
		}
		v.Again = here(r)
		return v, nil
	}
	p, err := newPager(r, "page", rowsPerPage)
	if err != nil {
		return v, err
	}
	moves, err := s.repo.Moves(r.Context(), oxygen.ListMovesOptions{Page: p.peek()})
	if err == nil {
		v.Moves, err = peeked(p, moves)
	}
	return v, err
}

func (v *movesView) show(r *http.Request, run *verification) (err error) {
	if run.err != nil {
		return run.err
	}
	failing := func(status identity.Status) int { return rank(status != identity.StatusValid) }
	// What fails comes first, so that no later page hides it.
	moves := slices.SortedStableFunc(slices.Values(run.found.Moves), func(a, b oxygen.Move) int {
		return cmp.Or(failing(b.Status)-failing(a.Status), cmp.Compare(b.Time, a.Time))
	})
	seals := slices.SortedStableFunc(slices.Values(run.found.Seals), func(a, b oxygen.VerifiedSeal) int { return failing(b.Status) - failing(a.Status) })
	for _, m := range moves {
		v.Failures += failing(m.Status)
	}
	for _, s := range seals {
		v.Failures += failing(s.Status)
	}
	v.Verified = run.started
	if v.Moves, err = paginate(r, "page", rowsPerPage, moves); err == nil {
		v.Seals, err = paginate(r, "seals", rowsPerPage, seals)
	}
	return err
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
	Roles      []oxygen.RoleStatus
	Checkpoint *oxygen.HubCheckpoint
	Epochs     paged[vault.Epoch]
	Audit      paged[hub.AuditEntry]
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
	audit, err := newPager(r, "audit", rowsPerPage)
	if err != nil {
		return v, err
	}
	remote, err := s.repo.Vault(r.Context(), v.Remotes.Remote)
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
	if status, err := remote.Status(ctx, oxygen.VaultStatusOptions{}); worked(err) {
		v.Status = &status
		slices.Reverse(status.Epochs)
		if v.Epochs, err = paginate(r, "epochs", epochsPerPage, status.Epochs); err != nil {
			return v, err
		}
		v.Roles, err = remote.Roles(ctx, oxygen.RoleOptions{})
		worked(err)
	}
	if checkpoint, err := remote.HubCheckpoint(ctx); worked(err) && checkpoint != nil {
		if v.Checkpoint = checkpoint; v.Status != nil {
			// Each entry is proven by the one after it, so the later ones are read too.
			if entries, err := remote.Audit(ctx, hub.AuditOptions{Limit: audit.Skip + audit.peek().Limit}); worked(err) {
				v.Audit, err = peeked(audit, entries[min(audit.Skip, len(entries)):])
				return v, err
			}
		}
	}
	return v, nil
}
