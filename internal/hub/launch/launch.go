// Package launch is what the command line says to package daemon. It is apart
// so that oxy can parse and describe commands that only oxy-hub links.
package launch

import "time"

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
	// URL is where it listens. Fingerprint names its keys, and may follow a '#' in that.
	URL         string `json:"url"`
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

// Witness describes a witness.
type Witness struct {
	Listener
	Data, Name string
	LogKeys    []string
}

// Witnessing is a witness that has begun to listen.
type Witnessing struct {
	// URL is where it listens, and Key its public key. A hub needs both.
	URL string `json:"url"`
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
