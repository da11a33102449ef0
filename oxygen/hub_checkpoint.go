package oxygen

import (
	"context"

	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/replica"
)

// A HubCheckpoint is the latest state of a hub's log that these keys have verified.
type HubCheckpoint struct {
	// Size counts the log's entries. Text is the checkpoint, to compare with a monitor's.
	Size int64  `json:"size"`
	Text string `json:"text"`
	// Quorum of the Witnesses must cosign a checkpoint of the log with LogKey.
	LogKey    string   `json:"log_key"`
	Witnesses []string `json:"witnesses"`
	Quorum    int      `json:"quorum"`
}

// HubCheckpoint returns what is pinned here of the vault's hub, or nil if it is on none.
// It contacts the hub only if nothing is pinned yet.
func (v *Vault) HubCheckpoint(ctx context.Context) (*HubCheckpoint, error) {
	if !v.address.IsURL() || v.core.Hub == nil {
		return nil, nil
	}
	link, err := conn.Of(v.core.Hub).Dial(v.URL())
	if err != nil {
		return nil, replica.VaultError(err)
	}
	trust, err := link.Trust(ctx)
	if err != nil {
		return nil, replica.VaultError(err)
	}
	pin, err := link.Pin()
	return &HubCheckpoint{pin.Size(), string(pin.Checkpoint()), trust.LogKey(), trust.WitnessKeys(), trust.Quorum()}, replica.VaultError(err)
}
