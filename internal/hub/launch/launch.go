// Package launch is what the command line says to package daemon. It is apart
// so that oxy can parse and describe commands that only oxy-hub links.
package launch

import (
	"time"

	"github.com/oxygen-vcs/oxy/identity"
)

// Storage says where a hub keeps its state.
type Storage struct {
	// Data is the directory for whatever the next two leave to it.
	Data string
	// Database is a PostgreSQL URL, and Blobs an S3 URL or a directory.
	Database, Blobs      string
	AccessKey, SecretKey string
}

// A Listener is an address, and how it is secured.
type Listener struct {
	Address           string
	CertFile, KeyFile string
	// BehindProxy says that something else ends TLS, and sets X-Forwarded-For.
	BehindProxy bool
}

// Serve describes a hub.
type Serve struct {
	Storage
	Listener
	// Metrics is another address to listen on, or empty.
	Metrics string
	// NoReader says that it reads no repository. Otherwise their plaintext is under Data, whatever the database.
	NoReader bool
	// ReaderMemory is how large its heap may grow while it reads one, in bytes. Zero is the default.
	ReaderMemory int64
	// Signup is open, invite, closed, or empty for the default.
	Signup string
	// Quota is in bytes for each account, and Capacity for all. Zero is the default.
	Quota, Capacity int64
	// Witnesses each have the form KEY@URL.
	Witnesses       []string
	Quorum          int
	MaxAge          time.Duration
	ChangeWitnesses bool
	// CA holds certificates that are trusted for witnesses.
	CA      []byte
	Verbose bool
}

// Serving is a hub that has begun to listen.
type Serving struct {
	// URL is where it listens.
	URL string `json:"url"`
	// Fingerprint names its keys, and may follow a '#' in the URL.
	Fingerprint string `json:"fingerprint"`
	// LogKey is the public key of its log.
	LogKey string `json:"log_key"`
	// Signup says who may make an account.
	Signup string `json:"signup"`
	// Invitation lets the first person sign up.
	Invitation string `json:"invitation,omitempty"`
	// Metrics is the URL of its metrics.
	Metrics string `json:"metrics,omitempty"`
}

// An Inventory is what a hub holds.
type Inventory struct {
	// Accounts are in order of name.
	Accounts []Account `json:"accounts"`
	// Repositories are in order of account and name.
	Repositories []Repository `json:"repositories"`
	// Unfinished lists the repositories whose removal was cut short.
	Unfinished []identity.ID `json:"unfinished"`
}

// An Account is one as its operator sees it.
type Account struct {
	// Name stays taken once it is removed.
	Name string `json:"name"`
	// Devices counts those that have logged in.
	Devices int `json:"devices"`
	// Bytes is what the repositories that it created count against its quota.
	Bytes int64 `json:"bytes"`
	// Removed says that the operator has ended it.
	Removed bool `json:"removed"`
}

// A Repository is one as its operator sees it. Of one that was removed earlier, only Vault is known.
type Repository struct {
	// Vault is its ID.
	Vault identity.ID `json:"vault"`
	// Name is the label in its URL.
	Name string `json:"name"`
	// Account created it.
	Account string `json:"account"`
	// Events counts those in its ledger.
	Events uint64 `json:"events"`
	// Bytes is the room that it takes.
	Bytes int64 `json:"bytes"`
}

// RemoveOptions adjust the removal of a repository.
type RemoveOptions struct {
	// Force goes on although its chunks are not among the blobs.
	Force bool
}

// Witness describes a witness.
type Witness struct {
	Listener
	Data, Name string
	LogKeys    []string
}

// Witnessing is a witness that has begun to listen.
type Witnessing struct {
	// URL is where it listens.
	URL string `json:"url"`
	// Key is its public key. A hub takes the two as KEY@URL.
	Key string `json:"key"`
}

// Monitor describes a monitor.
type Monitor struct {
	URL, Data string
	// Interval is zero to check once.
	Interval time.Duration
}

// Monitored is a log that has been replayed to its end.
type Monitored struct {
	// Fingerprint names the hub's keys.
	Fingerprint string `json:"fingerprint"`
	// Size counts the entries of its log, which have all been checked.
	Size int64 `json:"size"`
}
