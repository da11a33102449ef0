package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/blob"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/launch"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault"
)

// pageRows is how many rows an operator's step reads at once.
const pageRows = 256

// An Operator works on a hub's storage directly, while any number of replicas serve
// it. What it changes goes into the log, and a replica has that cosigned.
type Operator struct{ server *Server }

// NewOperator takes a database that a hub has used.
func NewOperator(ctx context.Context, db *kv.DB) (*Operator, error) {
	err := db.View(ctx, func(r kv.Reader) error {
		row, err := r.Get(secretsKey)
		if row == nil && err == nil {
			err = errkind.New(errkind.NotFound, "no hub has used that database")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	keys, err := loadSecrets(ctx, db)
	if err != nil {
		return nil, err
	}
	s := &Server{Options: Options{DB: db}}
	if s.log, err = keys.log(); err == nil {
		s.verifiers, err = lru.New[identity.ID, cachedVerifier](1)
	}
	return &Operator{s}, err
}

func (o *Operator) call(ctx context.Context, id identity.ID) *call {
	return &call{Server: o.server, Request: wire.Request{Vault: id}, ctx: ctx, now: identity.At(time.Now())}
}

// eachRow gives visit the rest of each key that has a prefix.
func eachRow(r kv.Reader, prefix string, visit func(rest string) error) error {
	for page := (kv.Range{Prefix: prefix, Limit: pageRows}); ; {
		entries, err := r.Scan(page)
		for _, entry := range entries {
			if err := visit(entry.Key[len(prefix):]); err != nil {
				return err
			}
			page.From = entry.Key + "\x00"
		}
		if len(entries) < page.Limit || err != nil {
			return err
		}
	}
}

// List returns the accounts, in order of name, and the repositories, in order of account and name.
func (o *Operator) List(ctx context.Context) (launch.Inventory, error) {
	all := launch.Inventory{Accounts: []launch.Account{}, Repositories: []launch.Repository{}, Unfinished: []identity.ID{}}
	err := o.server.DB.View(ctx, func(r kv.Reader) error {
		return errors.Join(
			eachRow(r, passwordPrefix, func(name string) error {
				account, err := describeAccount(r, name)
				all.Accounts = append(all.Accounts, account)
				return err
			}),
			eachRow(r, keyringPrefix, func(id string) error {
				p, err := load[repository](r, repoKeys([]byte(id)).head())
				if p != nil {
					all.Repositories = append(all.Repositories, p.describe())
				}
				return err
			}),
			eachRow(r, removedPrefix, func(id string) error {
				left, err := r.Scan(kv.Range{Prefix: repoKeys([]byte(id)).all(), Limit: 1})
				if len(left) > 0 {
					all.Unfinished = append(all.Unfinished, identity.ID([]byte(id)))
				}
				return err
			}))
	})
	slices.SortStableFunc(all.Repositories, func(a, b launch.Repository) int {
		return cmp.Or(strings.Compare(a.Account, b.Account), strings.Compare(a.Name, b.Name))
	})
	return all, err
}

// ReaderKeys returns the hub's keys to the repositories that it reads.
func (o *Operator) ReaderKeys(ctx context.Context) (keys []identity.KeyID, _ error) {
	err := o.server.DB.View(ctx, func(r kv.Reader) error {
		return eachRow(r, readerPrefix, func(id string) error {
			p, err := load[repository](r, repoKeys([]byte(id)).head())
			if p != nil && p.Reader != nil {
				keys = append(keys, p.Reader.Key)
			}
			return err
		})
	})
	return keys, err
}

func (p *repository) describe() launch.Repository {
	return launch.Repository{Vault: p.Listed.Vault, Name: p.Listed.Name, Account: p.Account, Events: p.Head.Sequence, Bytes: p.Bytes}
}

func describeAccount(r kv.Reader, name string) (launch.Account, error) {
	secret, secretErr := load[password](r, passwordKey(name))
	account, accountErr := loadDocument[wire.Account](r, wire.AccountSubject(name))
	used, usedErr := load[int64](r, usageKey+name)
	if err := errors.Join(secretErr, accountErr, usedErr); err != nil {
		return launch.Account{}, err
	} else if secret == nil {
		return launch.Account{}, errkind.New(errkind.NotFound, "the hub has no account %.80q: `oxy hub data list` shows them", name)
	}
	return launch.Account{Name: name, Devices: len(account.Devices), Bytes: *cmp.Or(used, new(int64)), Removed: secret.removed()}, nil
}

// RemoveAccount ends an account's password, recovery code, sessions and tokens, and
// every open invitation, since any may be its. The repositories that it created stay
// their members'. Its name stays taken, so that nobody passes for it in an audit log.
func (o *Operator) RemoveAccount(ctx context.Context, name string) (removed launch.Account, _ error) {
	err := o.server.DB.Update(ctx, func(w kv.Writer) (err error) {
		if removed, err = describeAccount(w, name); err != nil || removed.Removed {
			return err
		}
		account, err := loadDocument[wire.Account](w, wire.AccountSubject(name))
		if err != nil {
			return err
		}
		for _, key := range account.Devices {
			w.Delete(deviceKey(key))
		}
		account, removed.Removed = wire.Account{Generation: account.Generation + 1}, true
		store(w, passwordKey(name), &password{Generation: account.Generation})
		return errors.Join(
			storeDocument(o.call(ctx, identity.ID{}), w, wire.AccountSubject(name), account),
			eachRow(w, invitationPrefix, func(id string) error {
				w.Delete(invitationPrefix + id)
				return nil
			}),
			eachRow(w, keyringPrefix, func(id string) error {
				return o.call(ctx, identity.ID([]byte(id))).endTokens(w, func(t wire.Token) bool { return t.Account == name })
			}))
	})
	return removed, err
}

// RemoveRepository deletes a repository for good. One transaction takes it from its members
// and its account's quota. Its data then goes in steps, which a repeated call finishes.
//
// Unless forced, it refuses blobs that hold none of the repository's first chunks: they
// are most likely not the hub's, and the ciphertext would stay with nothing to find it by.
func (o *Operator) RemoveRepository(ctx context.Context, id identity.ID, blobs blob.Store, options launch.RemoveOptions) (launch.Repository, error) {
	c, removed := o.call(ctx, id), launch.Repository{Vault: id}
	if !options.Force {
		if err := c.checkBlobs(blobs); err != nil {
			return removed, err
		}
	}
	err := c.DB.Update(ctx, func(w kv.Writer) (err error) {
		if c.repo, err = c.loadRepository(w, id); err != nil {
			return err
		} else if c.repo != nil {
			removed = c.repo.describe()
			return c.withdraw(w)
		}
		mark, err := w.Get(repoKeys(id).removed())
		if mark == nil && err == nil {
			err = errkind.New(errkind.NotFound, "the hub has no repository %s: `oxy hub data list` shows them", id.Short())
		}
		return err
	})
	for more := true; more && err == nil; {
		more, err = c.eraseSome(blobs)
	}
	return removed, err
}

func (c *call) someRows(prefix string) (rows []kv.Entry, err error) {
	err = c.DB.View(c.ctx, func(r kv.Reader) error {
		rows, err = r.Scan(kv.Range{Prefix: prefix, Limit: pageRows})
		return err
	})
	return rows, err
}

func (c *call) checkBlobs(blobs blob.Store) error {
	rows, err := c.someRows(repoKeys(c.Vault).chunks())
	if len(rows) == 0 || err != nil {
		return err
	}
	for _, entry := range rows {
		name, row, err := parseChunk(entry)
		if err != nil {
			return err
		}
		if there, err := blobs.Has(c.ctx, c.blobName(name, row)); there || err != nil {
			return err
		}
	}
	return errkind.New(errkind.Blocked, "the repository's chunks are not among these blobs: give --blobs as to `oxy hub serve`, or --force if they are gone")
}

// withdraw leaves nothing of a repository that a request can reach.
func (c *call) withdraw(w kv.Writer) error {
	p := c.repo
	for _, key := range []string{p.keys().head(), p.keys().keyring(), p.keys().reader(), offerKey(c.Vault), mailboxKey(c.Vault)} {
		w.Delete(key)
	}
	w.Put(p.keys().removed(), []byte{})
	if err := errors.Join(c.charge(w, p, -p.Bytes, 0), c.relist(w, p.verifier.Keyring(), new(vault.Keyring), "")); err != nil {
		return err
	}
	if tokens, err := w.Get(documentKey(wire.TokensSubject(c.Vault))); tokens == nil || err != nil {
		return err
	}
	return storeDocument(c, w, wire.TokensSubject(c.Vault), wire.Tokens{})
}

// eraseSome deletes a page of a withdrawn repository's rows, each after what only it names.
func (c *call) eraseSome(blobs blob.Store) (more bool, _ error) {
	keys := repoKeys(c.Vault)
	rows, err := c.someRows(keys.all())
	if len(rows) == 0 || err != nil {
		return false, err
	}
	var doomed []string
	for _, entry := range rows {
		switch doomed = append(doomed, entry.Key); {
		case strings.HasPrefix(entry.Key, keys.chunks()):
			name, row, err := parseChunk(entry)
			if err == nil {
				err = blobs.Delete(c.ctx, c.blobName(name, row))
			}
			if err != nil {
				return false, err
			}
		case strings.HasPrefix(entry.Key, keys.allHashes()):
			var hashes eventHashes
			if err := codec.DecodeStored("the hub's database", entry.Value, &hashes); err != nil {
				return false, err
			}
			doomed = append(doomed, eventKey(hashes.LogSize))
		}
	}
	return true, c.DB.Update(c.ctx, func(w kv.Writer) error {
		for _, key := range doomed {
			w.Delete(key)
		}
		return nil
	})
}
