package oxygen

import (
	"bytes"
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// Identity records travel as PEM blocks of this type, after a line for people to read.
const recordBlock = "OXYGEN IDENTITY RECORD"

// MaxIdentityText is the most bytes that ImportIdentity reads.
const MaxIdentityText = 256 << 20

// ExportIdentityOptions say whose identity to export.
type ExportIdentityOptions struct {
	// Name and Email are for a person who is new here, as in [InitOptions].
	Name, Email string
	// For is another person. The export then offers this machine's
	// device key as their delegate, of this Kind (a device, by default) and Name.
	For  identity.KeyID
	Kind identity.Kind
}

// An ExportIdentityResult is an identity as text. It holds public keys and signatures, and no secret.
type ExportIdentityResult struct {
	// ID is the person or, for an offer, the key.
	ID identity.KeyID `json:"id"`
	// Text is what [Repo.ImportIdentity] takes.
	Text string `json:"text"`
}

// ExportIdentity returns the owner's identity for [Repo.ImportIdentity]. For
// someone who is new to the repository it makes one, and keys if Home has none. It stores nothing.
func (r *Repo) ExportIdentity(ctx context.Context, options ExportIdentityOptions) (ExportIdentityResult, error) {
	if err := r.space.PersonOnly("export identities"); err != nil {
		return ExportIdentityResult{}, err
	}
	return work.Query(ctx, r.space, func(k *work.Attempt) (e ExportIdentityResult, err error) {
		view, err := k.Verified()
		if err != nil {
			return e, err
		}
		var records []identity.Record
		if e.ID, records, err = exportedRecords(k, view, options); err != nil {
			return e, err
		}
		text := fmt.Appendf(nil, "Oxygen identity %s\n", e.ID)
		for _, record := range records {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: recordBlock, Bytes: record.Data})...)
		}
		e.Text = string(text)
		return e, nil
	})
}

func exportedRecords(k *work.Attempt, view *trust.View, options ExportIdentityOptions) (id identity.KeyID, records []identity.Record, err error) {
	keys := k.Space.Keys
	if me, err := k.Me(); err != nil {
		return id, nil, err
	} else if me != (identity.KeyID{}) && options.For == (identity.KeyID{}) {
		return me, slices.DeleteFunc(view.Records, func(r identity.Record) bool {
			// That includes keys that lost a pick, without which the pick's story does not verify.
			return r.Subject != me && !slices.ContainsFunc(view.People.Introductions(r.Subject), func(as identity.Introduction) bool { return as.Person == me })
		}), nil
	}
	profile, err := keys.Profile(identity.Profile{Name: options.Name, Email: options.Email})
	if err != nil {
		return id, nil, err
	}
	if options.For == (identity.KeyID{}) {
		return keys.IntroduceOwner(view.People, profile, k.Now)
	}
	as := identity.Introduction{Person: options.For, Kind: cmp.Or(options.Kind, identity.KindDevice), Name: profile.Name}
	if _, known := view.People.Person(as.Person); !known || as.Kind == identity.KindOwner {
		return id, nil, errkind.New(ErrInvalid, "a key can be offered to a person, as a device, host or agent: `oxy identity show` has their ID")
	}
	key, err := k.EverydayKey()
	if err != nil {
		return id, nil, err
	}
	record, err := view.People.Introduce(key, as)
	return record.Subject, []identity.Record{record}, keychain.IdentityError(err)
}

// ImportIdentityOptions settle a dispute that an import meets.
type ImportIdentityOptions struct {
	// Pick is the ID, or a prefix, of the owner key that stands when the import
	// and the repository replace one owner key in different ways. It takes a policy root.
	Pick string
}

// An ImportIdentityResult says what an import was about.
type ImportIdentityResult struct {
	// New counts the records that were not here yet.
	New int `json:"new"`
	// People are those whom the records are about.
	People []Identity `json:"people"`
	// Offered lists keys that ask to be someone's delegate, and are not.
	Offered []identity.KeyID `json:"offered"`
}

// ImportIdentity verifies and stores what ExportIdentity wrote for this
// repository, all of it or none. It grants nothing: policy does. Records that
// are older than those here change nothing.
func (r *Repo) ImportIdentity(ctx context.Context, text []byte, options ImportIdentityOptions) (ImportIdentityResult, error) {
	if err := r.space.PersonOnly("import identities"); err != nil {
		return ImportIdentityResult{}, err
	}
	records, err := parseRecords(text)
	if err != nil {
		return ImportIdentityResult{}, err
	}
	return work.Update(ctx, r.space, func(k *work.Attempt) (result ImportIdentityResult, err error) {
		view, err := k.Verified()
		if err != nil {
			return result, err
		}
		stored := map[identity.ID]bool{}
		for _, record := range view.Records {
			stored[record.ID] = true
		}
		fresh := slices.DeleteFunc(slices.Clone(records), func(r identity.Record) bool {
			known := stored[r.ID]
			stored[r.ID] = true
			return known
		})
		if fresh, err = admitRecords(k, view, fresh, options.Pick); err != nil {
			return result, err
		}
		me, err := k.Me()
		if err != nil {
			return result, err
		}
		result = ImportIdentityResult{New: len(fresh), People: []Identity{}, Offered: []identity.KeyID{}}
		for _, key := range (&trust.View{Records: records}).Keys() {
			if _, isPerson := view.People.Person(key); isPerson {
				result.People = append(result.People, describeIdentity(k, view, key, me))
			} else if len(view.People.Lookup(key)) == 0 {
				result.Offered = append(result.Offered, key)
			}
		}
		if len(fresh) == 0 {
			return result, nil
		}
		return result, commitRecords(k, view, fmt.Sprintf("import %d identity records", len(fresh)), fresh...)
	})
}

// admitRecords verifies records, and returns them with the pick that they needed, if any.
func admitRecords(k *work.Attempt, view *trust.View, records []identity.Record, pick string) ([]identity.Record, error) {
	add := func() error {
		return view.People.Add(lists.Map(records, func(r identity.Record) []byte { return r.Data })...)
	}
	err := add()
	rival, disputed := errors.AsType[*identity.RivalRotationError](err)
	if !disputed {
		return records, importError(err)
	}
	chosen := slices.DeleteFunc([]identity.KeyID{rival.Loaded, rival.Offered}, func(key identity.KeyID) bool {
		return !hasPrefix(key, pick)
	})
	if len(chosen) != 1 {
		return nil, errkind.New(ErrRefused, "the owner key of %s was replaced here by %s, and in the import by %s: a policy root other than them can say which stands, with `oxy identity import --pick KEY`",
			rival.Person.Short(), rival.Loaded.Short(), rival.Offered.Short())
	}
	root, err := k.Principal()
	if err != nil {
		return nil, err
	}
	record, err := view.People.Pick(root.Signer, rival.Person, chosen[0], k.Now)
	if err != nil {
		return nil, keychain.IdentityError(err)
	}
	records = append(records, record)
	return records, importError(add())
}

func importError(err error) error {
	switch {
	case errors.Is(err, identity.ErrOtherRepo), errors.Is(err, identity.ErrNotAuthorized), errors.Is(err, identity.ErrRivalRotation):
		return errkind.New(ErrRefused, "nothing was imported: %w", err)
	case codec.IsNewer(err):
		return fmt.Errorf("nothing was imported: %w", err)
	case err != nil:
		return errkind.New(ErrUnverified, "nothing was imported: %w", err)
	}
	return nil
}

func parseRecords(text []byte) (records []identity.Record, err error) {
	if len(text) > MaxIdentityText {
		return nil, errkind.New(ErrInvalid, "an identity has at most %d bytes", MaxIdentityText)
	}
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	for block, rest := pem.Decode(text); block != nil && block.Type == recordBlock; block, rest = pem.Decode(rest) {
		record, err := identity.ParseRecord(block.Bytes)
		if err != nil {
			return nil, importError(err)
		}
		records = append(records, record)
	}
	// A block that is damaged or cut short would be passed over in silence.
	if begun := bytes.Count(text, []byte("-----BEGIN ")); begun == 0 || begun != len(records) {
		return nil, errkind.New(ErrInvalid, "that is not an identity, or not all of one: it should be the text that `oxy identity export` prints")
	}
	return records, nil
}
