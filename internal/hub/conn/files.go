package conn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// HubsDir has a directory for each hub. It lies in a key directory, or beside an agent's key.
const HubsDir = "hubs"

const (
	trustFile   = "trust"
	pinFile     = "pin"
	sessionFile = "session"
)

// hubDir goes by URL and not by key: anybody can show a hub's keys, and must not be sent its secrets.
func hubDir(base, origin string) string {
	return filepath.Join(base, HubsDir, identity.ID(codec.Sum("oxy/hub/origin/v1", []byte(origin))).String()[:32])
}

func (c *Client) inMemory() bool { return c.Home == "" }

func below(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, dir+string(filepath.Separator))
}

func (c *Client) holds(dir string) bool {
	if !c.inMemory() {
		_, err := os.Stat(dir)
		return err == nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for path := range c.files {
		if below(dir, path) {
			return true
		}
	}
	return false
}

// read returns nil for a file that is not there.
func (c *Conn) read(name string) ([]byte, error) {
	path := filepath.Join(c.dir, name)
	if c.client.inMemory() {
		c.client.mu.Lock()
		defer c.client.mu.Unlock()
		return c.client.files[path], nil
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// write removes the file if data is nil.
func (c *Conn) write(name string, data []byte) error {
	path := filepath.Join(c.dir, name)
	switch {
	case c.client.inMemory():
		c.client.mu.Lock()
		defer c.client.mu.Unlock()
		if c.client.files == nil {
			c.client.files = map[string][]byte{}
		}
		c.client.files[path] = data
		return nil
	case data == nil:
		return os.RemoveAll(path)
	}
	// The directory keeps others out until the file's own mode does.
	if err := atomicfile.MakeDir(c.dir, 0o700); err != nil {
		return err
	}
	// As for keys: the directory may lie among working files.
	if rules := filepath.Join(c.dir, ".gitignore"); !c.client.holds(rules) {
		if err := atomicfile.Write(rules, []byte("*\n")); err != nil {
			return err
		}
	}
	if err := atomicfile.Write(path, data); err != nil {
		return err
	}
	return os.Chmod(path, 0o600)
}

func (c *Conn) locked(ctx context.Context, do func() error) error {
	if c.client.inMemory() {
		return do()
	}
	if err := atomicfile.MakeDir(c.dir, 0o700); err != nil {
		return err
	}
	held, err := lock.Acquire(ctx, filepath.Join(c.dir, "lock"), lock.Exclusive)
	if err != nil {
		return err
	}
	defer held.Release()
	return do()
}

// Pin returns how far the hub's log has been verified.
func (c *Conn) Pin() (transparency.Pin, error) {
	if c.client.inMemory() {
		c.client.mu.Lock()
		defer c.client.mu.Unlock()
		return c.client.pins[c.dir], nil
	}
	pin, _, err := c.readPin()
	return pin, err
}

func (c *Conn) readPin() (pin transparency.Pin, data []byte, err error) {
	if data, err = c.read(pinFile); data == nil {
		return pin, nil, err
	}
	if err := pin.UnmarshalBinary(data); err != nil {
		return pin, nil, fmt.Errorf("%s: %w", filepath.Join(c.dir, pinFile), err)
	}
	return pin, data, nil
}

// advance adds a result to the pin as it is now.
func (c *Conn) advance(ctx context.Context, result *transparency.Result) error {
	if client := c.client; client.inMemory() {
		client.mu.Lock()
		defer client.mu.Unlock()
		pin, err := client.pins[c.dir].Advance(result)
		if client.pins == nil {
			client.pins = map[string]transparency.Pin{}
		}
		client.pins[c.dir] = pin
		return err
	}
	// What was seen is remembered even if the caller has given up.
	return c.locked(context.WithoutCancel(ctx), func() error {
		pin, old, err := c.readPin()
		if err != nil {
			return err
		}
		if pin, err = pin.Advance(result); err != nil {
			return err
		}
		data, err := pin.MarshalBinary()
		if err != nil || bytes.Equal(data, old) {
			return err
		}
		return c.write(pinFile, data)
	})
}

// refuse turns a failed proof into the error to return, and saves any evidence.
func (c *Conn) refuse(err error) error {
	if !errors.Is(err, transparency.ErrUnverified) {
		return err
	}
	var saved string
	if evidence := transparency.EvidenceOf(err); evidence != nil && !c.client.inMemory() {
		name := "evidence-" + identity.ID(codec.Sum("oxy/hub/evidence/v1", evidence)).Short()
		if unsaved := c.write(name, evidence); unsaved != nil {
			return errors.Join(c.client.Unverified(c.Origin, "", err), fmt.Errorf("cannot save the evidence: %w", unsaved))
		}
		saved = filepath.Join(c.dir, name)
	}
	return c.client.Unverified(c.Origin, saved, err)
}

// Forget drops the pinned keys, the pin and the session, and those of this
// user's agents. Evidence and tokens stay.
func (c *Conn) Forget() error {
	client := c.client
	c.pinned.Store(nil)
	if client.inMemory() {
		client.mu.Lock()
		defer client.mu.Unlock()
		ours := func(dir string) bool { return filepath.Base(dir) == filepath.Base(c.dir) }
		maps.DeleteFunc(client.files, func(path string, _ []byte) bool { return ours(filepath.Dir(path)) })
		maps.DeleteFunc(client.pins, func(dir string, _ transparency.Pin) bool { return ours(dir) })
		return nil
	}
	agents := filepath.Dir(client.Home.AgentDir(identity.KeyID{}))
	entries, err := os.ReadDir(agents)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	dirs := []string{c.dir}
	for _, entry := range entries {
		dirs = append(dirs, hubDir(filepath.Join(agents, entry.Name()), c.Origin))
	}
	for _, dir := range dirs {
		for _, name := range [...]string{sessionFile, pinFile, trustFile} {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	return err
}

// LogKeys lists the logs that are pinned in the key directory.
func (c *Client) LogKeys() (keys []string, err error) {
	if c.inMemory() {
		return nil, nil
	}
	root := filepath.Join(string(c.Home), HubsDir)
	entries, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(root, entry.Name(), trustFile)) // a forgotten hub has none
		if trust, err := transparency.ParseTrust(string(text)); err == nil {
			keys = append(keys, trust.LogKey())
		}
	}
	return keys, err
}
