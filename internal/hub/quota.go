package hub

import (
	"cmp"

	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault"
)

// Amounts of storage, in bytes.
const (
	defaultQuota = 100e9
	// A repository takes whole grains from its account, so that few writes touch a shared row.
	grain = 256 << 10
	// rowBytes stands for the small rows of an audit entry, a chunk or an account.
	rowBytes = 2 << 10
	// minFree is what is left alone on a disk.
	minFree = 256 << 20
	// A full hub still has a reserve for refusals, and beyond that one for recovery and revocation.
	reserve = 64 << 20
)

const usageKey = "usage/"

func grains(bytes int64) int64 { return (bytes + grain - 1) / grain * grain }

// overdraft is how far past a limit this call may go.
func (c *call) overdraft(refused bool) int64 {
	if refused {
		return reserve
	}
	switch c.method {
	case string(wire.RevokeToken), string(wire.DeleteChunk), string(wire.Recover), string(wire.Enrol):
		return 2 * reserve
	}
	if c.kind == vault.KindKeyring || c.kind == vault.KindRecovery {
		return 2 * reserve
	}
	return 0
}

// charge counts bytes, or gives them back, for a repository that the caller then stores.
func (c *call) charge(w kv.Writer, p *repository, bytes, overdraft int64) error {
	more := grains(p.Bytes+bytes) - grains(p.Bytes)
	if p.Bytes += bytes; more == 0 {
		return nil
	}
	quota := cmp.Or(c.Quota, defaultQuota)
	full := fail(wire.Full, "the repositories of %q have reached their quota of %g GB: the hub's operator can raise it with --quota", p.Account, float64(quota)/1e9)
	if err := count(w, usageKey+p.Account, more, quota+overdraft, full); err != nil {
		return err
	}
	return c.occupy(w, more, overdraft)
}

// occupy counts bytes against the hub as a whole.
func (c *call) occupy(w kv.Writer, bytes, overdraft int64) error {
	if c.Free != nil && bytes > 0 {
		if free, err := c.Free(); err != nil {
			return err
		} else if free-bytes < minFree-overdraft {
			return fail(wire.Full, "its disk is nearly full: tell its operator")
		}
	}
	limit := c.Capacity
	if limit > 0 {
		limit += overdraft
	}
	return count(w, usageKey, bytes, limit, fail(wire.Full, "it is full: its operator can raise --capacity"))
}

// count adds to a row, unless that would grow past a limit other than zero.
func count(w kv.Writer, key string, bytes, limit int64, full error) error {
	used, err := load[int64](w, key)
	if err != nil {
		return err
	}
	used = cmp.Or(used, new(int64))
	if *used += bytes; bytes > 0 && limit > 0 && *used > limit {
		return full
	}
	store(w, key, used)
	return nil
}
