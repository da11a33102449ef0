package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/internal/hub/launch"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

type hubCmd struct {
	Serve    hubServeCmd    `cmd:"" help:"Run a hub."`
	Key      hubKeyCmd      `cmd:"" help:"Print the key of a hub's log, which its witnesses need."`
	Data     hubDataCmd     `cmd:"" help:"As a hub's operator, list or remove its accounts and repositories."`
	Witness  hubWitnessCmd  `cmd:"" help:"Cosign hubs' logs, and only one history of each."`
	Monitor  hubMonitorCmd  `cmd:"" help:"Replay a hub's log, and check that it hides no change."`
	Evidence hubEvidenceCmd `cmd:"" help:"Check a file of evidence against a hub, offline."`
	Audit    hubAuditCmd    `cmd:"" help:"Show what was done to this repository on its hub, and what was refused."`
	Reader   hubReaderCmd   `cmd:"" help:"Let the hub read this repository and serve its pages, or end that."`
	Forget   hubForgetCmd   `cmd:"" help:"Drop a hub's pinned keys, as after it was replaced or restored."`
}

type listenFlags struct {
	TLSCert     string `name:"tls-cert" placeholder:"FILE" help:"A certificate chain in PEM form, for https."`
	TLSKey      string `name:"tls-key" placeholder:"FILE" help:"Its private key."`
	BehindProxy bool   `help:"A proxy ends TLS, and sets X-Forwarded-For."`
}

func (f listenFlags) listener(a *app, address string) launch.Listener {
	return launch.Listener{Address: address, CertFile: a.path(f.TLSCert), KeyFile: a.path(f.TLSKey), BehindProxy: f.BehindProxy}
}

// dataDir defaults to a place where no secret gets committed.
func (a *app) dataDir(given, name string) (string, error) {
	if given != "" {
		return a.path(given), nil
	} else if keyHome() == "" {
		return "", failf(codeConfig, "there is nowhere to keep the data: give --data")
	}
	return filepath.Join(string(keyHome()), name), nil
}

type databaseFlags struct {
	Data     string `placeholder:"DIR" help:"Where to keep everything. The default is hub in the key directory."`
	Database string `placeholder:"URL" help:"A PostgreSQL database, in place of a file there. The default is OXY_HUB_DATABASE."`
}

func (f databaseFlags) storage(a *app) (s launch.Storage, err error) {
	if s.Database = cmp.Or(f.Database, os.Getenv("OXY_HUB_DATABASE")); s.Database == "" {
		s.Data, err = a.dataDir(f.Data, "hub")
	}
	return s, err
}

type blobsFlag struct {
	Blobs string `placeholder:"URL" help:"An S3 bucket or a directory for chunks. S3 takes OXY_S3_ACCESS_KEY and OXY_S3_SECRET_KEY."`
}

func (f blobsFlag) locateBlobs(a *app, s *launch.Storage) {
	s.Blobs, s.AccessKey, s.SecretKey = a.location(f.Blobs), os.Getenv("OXY_S3_ACCESS_KEY"), os.Getenv("OXY_S3_SECRET_KEY")
}

// asService is inHubProgram for a command that runs until a signal.
func (a *app) asService(run func(*HubProgram) error) error {
	return a.inHubProgram(func(program *HubProgram) error {
		if a.interrupt(); !userTunesMemory() {
			debug.SetGCPercent(200)
		}
		return run(program)
	})
}

// announce is report for a command that goes on.
func announce[T any](a *app, show func(T)) func(T) {
	return func(result T) {
		_ = report(a, result, nil, show)
		a.out.flush()
		a.errOut.flush()
	}
}

type hubServeCmd struct {
	Listen string `default:"127.0.0.1:7420" placeholder:"ADDR" help:"Where to listen: ${default} by default. Port 0 takes a free one."`
	listenFlags
	databaseFlags
	blobsFlag
	Signup          string   `placeholder:"WHO" help:"open, invite or closed. The default is open on loopback, and otherwise invite."`
	Quota           *float64 `placeholder:"GB" help:"How much the repositories that one account has created may take. The default is 100."`
	Capacity        *float64 `placeholder:"GB" help:"How much the whole hub may take. The default is no limit but its disk."`
	Witness         []string `sep:"none" placeholder:"KEY@URL" help:"A witness, in place of the built-in one. Can be repeated."`
	Quorum          *int     `placeholder:"N" help:"How many witnesses must cosign. The default is a majority."`
	MaxAge          duration `placeholder:"TIME" help:"How long a cosignature counts. The default is 10m."`
	ChangeWitnesses bool     `help:"Accept other witnesses, quorum or age than at the last start. Clients must then pin them anew."`
	NoReader        bool     `help:"Read no repository, and so hold no plaintext and serve no pages of one."`
	ReaderMemory    *float64 `placeholder:"GB" help:"How large the heap may grow while the hub reads repositories. The default is 4."`
	Metrics         string   `placeholder:"ADDR" help:"Also serve Prometheus metrics here, in plain HTTP."`
	Verbose         bool     `help:"Log reads too."`
}

// gigabytes returns zero for a flag that was not given.
func gigabytes(flag string, given *float64) (int64, error) {
	if given == nil {
		return 0, nil
	} else if *given >= 0.001 && *given <= 1e9 {
		return int64(*given * 1e9), nil
	}
	return 0, failf(codeInvalid, "%s is a number of gigabytes, from 0.001 to a billion", flag)
}

func (c *hubServeCmd) run(a *app) error {
	return a.asService(func(program *HubProgram) (err error) {
		serve := launch.Serve{
			Listener: c.listener(a, c.Listen), Metrics: c.Metrics, Signup: c.Signup, Verbose: c.Verbose, NoReader: c.NoReader,
			Witnesses: c.Witness, MaxAge: time.Duration(c.MaxAge), ChangeWitnesses: c.ChangeWitnesses,
		}
		if c.Quorum != nil {
			if serve.Quorum = *c.Quorum; serve.Quorum < 1 {
				return failf(codeInvalid, "the quorum must be at least 1")
			}
		}
		if serve.Quota, err = gigabytes("--quota", c.Quota); err != nil {
			return err
		}
		if serve.Capacity, err = gigabytes("--capacity", c.Capacity); err != nil {
			return err
		}
		if serve.ReaderMemory, err = gigabytes("--reader-memory", c.ReaderMemory); err != nil {
			return err
		}
		if serve.Storage, err = c.storage(a); err != nil {
			return err
		}
		if serve.Data, err = a.dataDir(c.Data, "hub"); err != nil && !c.NoReader {
			return err
		}
		if serve.CA, err = readCA(); err != nil {
			return err
		}
		c.locateBlobs(a, &serve.Storage)
		return program.Serve(a.ctx, serve, announce(a, func(s launch.Serving) {
			a.out.line("%s", s.URL)
			a.out.line("Its fingerprint is %s.", s.Fingerprint)
			signup := "oxy account signup " + shellword.Quote(s.URL+"#"+s.Fingerprint) + " NAME"
			if s.Invitation != "" {
				a.out.line("The first account needs this invitation: %s --invitation %s", signup, s.Invitation)
			} else if s.Signup == "open" && a.errOut.terminal {
				a.aside().hint("Next: %s", signup)
			}
		}))
	})
}

type hubKeyCmd struct{ databaseFlags }

type logKeyResult struct {
	// LogKey is the public key of the hub's log, which a witness needs.
	LogKey string `json:"log_key"`
}

func (c *hubKeyCmd) run(a *app) error {
	return onStorage(a, c.databaseFlags, func(program *HubProgram, s launch.Storage) (logKeyResult, error) {
		key, err := program.LogKey(a.ctx, s)
		return logKeyResult{key}, err
	}, func(r logKeyResult) { a.out.line("%s", r.LogKey) })
}

type hubWitnessCmd struct {
	Log    []string `required:"" sep:"none" placeholder:"KEY" help:"The key of a log to cosign, from oxy hub key. Can be repeated."`
	Name   string   `default:"witness" help:"The witness's name, which is part of its key."`
	Listen string   `default:"127.0.0.1:7421" placeholder:"ADDR" help:"Where to listen: ${default} by default."`
	listenFlags
	Data string `placeholder:"DIR" help:"Where to keep its key and what it has seen. The default is witness in the key directory."`
}

func (c *hubWitnessCmd) run(a *app) error {
	return a.asService(func(program *HubProgram) error {
		dir, err := a.dataDir(c.Data, "witness")
		if err != nil {
			return err
		}
		witness := launch.Witness{Listener: c.listener(a, c.Listen), Data: dir, Name: c.Name, LogKeys: lists.Map(c.Log, strings.TrimSpace)}
		return program.Witness(a.ctx, witness, announce(a, func(w launch.Witnessing) {
			a.out.line("%s", w.URL)
			a.out.line("Give the hub: --witness %s", shellword.Quote(w.Key+"@"+w.URL))
		}))
	})
}

type hubMonitorCmd struct {
	URL      string   `arg:"" help:"The hub."`
	Data     string   `placeholder:"DIR" help:"Where to keep the replayed log, and any evidence. The default is monitor in the key directory."`
	Interval duration `placeholder:"TIME" help:"Go on checking this often. The default is to check once."`
}

func (c *hubMonitorCmd) run(a *app) error {
	return a.asService(func(program *HubProgram) error {
		client, err := a.ownHubClient()
		if err != nil {
			return err
		}
		dir, err := a.dataDir(c.Data, "monitor")
		if err != nil {
			return err
		}
		return program.Monitor(a.ctx, client, launch.Monitor{URL: c.URL, Data: dir, Interval: time.Duration(c.Interval)}, announce(a, func(m launch.Monitored) {
			a.chat.line("Replayed %s: the log hides none, and has one history.", prose.Count(int(m.Size), "change"))
		}))
	})
}

type hubEvidenceCmd struct {
	File string `arg:"" help:"What a client or a monitor has saved."`
	Log  string `placeholder:"KEY" help:"The key of the hub's log. The default is any that is pinned here."`
}

func (c *hubEvidenceCmd) run(a *app) error {
	evidence, err := a.readInput(c.File)
	if err != nil {
		return err
	}
	finding, err := a.hubClient().CheckEvidence(strings.TrimSpace(c.Log), evidence)
	return report(a, finding, err, func(f transparency.Finding) { a.out.line("The evidence holds: %s.", f.String()) })
}

type hubAuditCmd struct {
	Limit int `short:"n" placeholder:"N" help:"Show only the newest N."`
	vaultFlag
}

func (c *hubAuditCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) ([]hub.AuditEntry, error) {
		return v.Audit(a.ctx, hub.AuditOptions{Limit: c.Limit})
	}, func(entries []hub.AuditEntry) {
		a.out.table("", lists.Map(entries, func(e hub.AuditEntry) []span {
			what := strings.Join(strings.Fields(e.Action+" "+string(e.Kind)+" "+e.Object), " ")
			if e.Kind != "" {
				what = strings.TrimSpace(string(e.Kind) + " " + e.Object)
			}
			row := []span{plain.of(localTime(e.Time)), bold.of(e.Actor), plain.of(what)}
			if e.Refusal != "" {
				row = append(row, red.of("refused: "+e.Refusal))
			}
			return row
		}))
	})
}

type hubForgetCmd struct {
	URL string `arg:"" help:"The hub."`
}

type hubResult struct {
	// URL is the hub's, as it was given.
	URL string `json:"url"`
}

func (c *hubForgetCmd) run(a *app) error {
	client, err := a.ownHubClient()
	if err != nil {
		return err
	}
	return report(a, hubResult{c.URL}, client.Forget(c.URL), func(r hubResult) {
		a.chat.line("Forgot the keys of %s, and how far its log had come.", r.URL)
		a.chat.hint("Next: `oxy account login`, with the fingerprint that its operator gives you after a '#' in the URL.")
	})
}
