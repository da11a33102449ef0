package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/oxygen-vcs/oxy/internal/errkind"
)

// Owner returns the newest owner key, which calls ask when it needs its
// passphrase. A repository that has not rotated to it needs [Home.OwnerKey].
func (h Home) Owner(ask PassphraseFunc) (*StoredKey, error) {
	numbers, err := h.ownerNumbers()
	if err != nil {
		return nil, err
	}
	return h.readKey(h.ownerPath(numbers[0]), ask)
}

// OwnerKey returns one of the owner keys, old or new, or [ErrNoKey].
func (h Home) OwnerKey(id KeyID, ask PassphraseFunc) (*StoredKey, error) {
	numbers, err := h.ownerNumbers()
	if err != nil {
		return nil, err
	}
	return h.findOwner(numbers, id, ask)
}

// AddOwner stores a further owner key as the newest, locked unless the
// passphrase is empty. Earlier ones stay, since each repository rotates on its
// own. A key that is already stored stays as it is. Before [Home.Init] the
// error is [ErrNoKey].
func (h Home) AddOwner(key *PrivateKey, passphrase string) error {
	if _, err := h.Profile(); err != nil {
		return err
	}
	data, err := key.Export(passphrase)
	if err != nil {
		return err
	}
	return h.addOwnerFile(key.Public().ID(), data)
}

func (h Home) addOwnerFile(id KeyID, data []byte) error {
	// Another process may take the number first, so look again after each try.
	for next := 0; ; {
		numbers, err := h.ownerNumbers()
		if err != nil {
			return err
		}
		if _, err := h.findOwner(numbers, id, nil); err == nil {
			return nil
		}
		if numbers[0] < next {
			return errkind.New(ErrMalformed, "%s cannot be read back: check the key directory", h.ownerPath(next))
		}
		next = numbers[0] + 1
		if err := publish(filepath.Dir(h.ownerPath(next)), map[string][]byte{ownerFile: data}); err != nil {
			return err
		}
	}
}

// findOwner reports a damaged file only if no other holds the key.
func (h Home) findOwner(numbers []int, id KeyID, ask PassphraseFunc) (*StoredKey, error) {
	failure := fmt.Errorf("%w: owner key %s is not in %s: use the key directory that holds it", ErrNoKey, id.Short(), h.PersonDir())
	for _, n := range numbers {
		switch stored, err := h.readKey(h.ownerPath(n), ask); {
		case err == nil && stored.Public().ID() == id:
			return stored, nil
		case err != nil && !errors.Is(err, ErrNoKey):
			failure = err
		}
	}
	return nil, failure
}

// ownerNumbers lists the owner keys, newest first. Number 0 is from [Home.Init].
func (h Home) ownerNumbers() ([]int, error) {
	if h == "" {
		return nil, ErrNoHome
	}
	entries, err := os.ReadDir(filepath.Join(h.PersonDir(), ownersDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	numbers := []int{0}
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil && n > 0 && strconv.Itoa(n) == entry.Name() {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	slices.Reverse(numbers)
	return numbers, nil
}

func (h Home) ownerPath(n int) string { return filepath.Join(h.PersonDir(), ownerName(n)) }

func ownerName(n int) string {
	if n == 0 {
		return ownerFile
	}
	return filepath.Join(ownersDir, strconv.Itoa(n), ownerFile)
}
