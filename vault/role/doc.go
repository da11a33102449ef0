// Package role keeps a register of roles in a vault's ledger, and hands secrets
// to the sessions that hold them. It needs no repository, and never prints,
// prompts or reads the environment.
//
// A role outlives its sessions. Each session has a key of its own, and holds the
// role from its registration until the next one, or until it is retired.
//
// A [Client] registers, challenges, answers, requests, seals and retires. It works on a
// [Ledger]: [Follow] makes one from a vault. An application that replays the
// vault itself passes each event to [Register.Apply], stores [Register.Encode]
// beside its pin, and is its own Ledger.
//
// A session that is no member of the vault signs a [Record], which any member
// can relay.
//
// The encodings are versioned and stay readable; docs/roles.md lists them.
package role
