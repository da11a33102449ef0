package oxygen_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

// An agent commits under its own key, and only its owner may land the work.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	repo, err := oxygen.Init(ctx, dir, oxygen.InitOptions{Name: "Owner", Options: oxygen.Options{Owner: identity.GenerateKey()}})
	check(err)
	defer repo.Close()
	session, err := repo.StartAgent(ctx, "greeter", oxygen.AgentOptions{InMemory: true})
	check(err)
	check(session.WriteFile(ctx, "hello.txt", []byte("Hello\n"), 0o644))
	_, err = session.Commit(ctx, oxygen.CommitOptions{Message: "Say hello"})
	check(err)

	_, err = session.Land(ctx, session.Bookmark(), oxygen.LandOptions{})
	fmt.Println("the agent is refused:", errors.Is(err, oxygen.ErrRefused))
	result, err := repo.Land(ctx, session.Bookmark(), oxygen.LandOptions{})
	check(err)
	fmt.Println("the owner lands:", result.Landed)
	check(repo.Cat(ctx, os.Stdout, "hello.txt", oxygen.CatOptions{}))
	// Output:
	// the agent is refused: true
	// the owner lands: true
	// Hello
}

// A session on disk is a directory that any program can edit.
func ExampleRepo_StartAgent() {
	ctx := context.Background()
	repo, _, cleanUp := newRepository(ctx)
	defer cleanUp()

	session, err := repo.StartAgent(ctx, "fix-auth", oxygen.AgentOptions{Expires: 8 * time.Hour})
	check(err)
	check(os.WriteFile(filepath.Join(session.Dir(), "auth.go"), []byte("package auth\n"), 0o644))
	// With Paths, a commit costs the same in a tree of any size.
	_, err = session.Commit(ctx, oxygen.CommitOptions{Message: "Refresh the token", Paths: []string{"auth.go"}})
	check(err)

	agents, err := repo.Agents(ctx, oxygen.ListAgentsOptions{})
	check(err)
	for _, a := range agents {
		fmt.Println(a.Name, "has touched", a.Files, "with", len(a.Conflicts), "conflicts")
	}
	landing, err := repo.Land(ctx, session.Bookmark(), oxygen.LandOptions{Fold: true, Message: "Fix refresh"})
	check(err)
	fmt.Println("landed on", landing.Into)
	_, err = repo.DropAgent(ctx, "fix-auth", oxygen.DropAgentOptions{})
	check(err)
	// Output:
	// fix-auth has touched [auth.go] with 0 conflicts
	// landed on main
}

// A session in memory has no directory. Its commits are stored like any others.
func ExampleSession_FS() {
	ctx := context.Background()
	repo, _, cleanUp := newRepository(ctx)
	defer cleanUp()

	session, err := repo.StartAgent(ctx, "tidy", oxygen.AgentOptions{InMemory: true})
	check(err)
	check(session.Rename(ctx, "config.toml", "etc/config.toml"))
	text, err := fs.ReadFile(session.FS(), "etc/config.toml")
	check(err)
	fmt.Print(string(text))

	result, err := session.Commit(ctx, oxygen.CommitOptions{Message: "Move the config"})
	check(err)
	for _, file := range result.Files {
		fmt.Println(file.Status, file.From, "to", file.Path)
	}
	// Output:
	// timeout = 30
	// renamed config.toml to etc/config.toml
}

// A conflict is a result. The agent reads its sides, writes the file and commits.
func ExampleSession_Sync() {
	ctx := context.Background()
	repo, _, cleanUp := newRepository(ctx)
	defer cleanUp()
	first, second := startAgent(ctx, repo, "first"), startAgent(ctx, repo, "second")
	commitFile(ctx, first, "config.toml", "timeout = 10\n")
	commitFile(ctx, second, "config.toml", "timeout = 60\n")
	_, err := repo.Land(ctx, "first", oxygen.LandOptions{})
	check(err)

	merge, err := second.Sync(ctx)
	check(err)
	for _, c := range merge.Conflicts {
		wants := map[string]string{}
		for _, side := range c.Sides {
			wants[side.SignerName] = side.Text
		}
		fmt.Printf("%s had %q\n%q\n", c.Path, c.Ancestor, wants)
		commitFile(ctx, second, string(c.Path), "timeout = 45\n")
	}
	landing, err := repo.Land(ctx, "second", oxygen.LandOptions{})
	check(err)
	fmt.Println("landed:", landing.Landed)
	// Output:
	// config.toml had "timeout = 30\n"
	// map["first":"timeout = 10\n" "second":"timeout = 60\n"]
	// landed: true
}

// Here policy asks that an agent's work passes a check before it lands.
func ExampleWorkspace_Land() {
	ctx := context.Background()
	repo, _, cleanUp := newRepository(ctx)
	defer cleanUp()
	current, err := repo.Policy(ctx)
	check(err)
	next := current.Policy
	next.Rules[0].Runners, next.Rules[0].AgentWork.Receipts = next.Roots, []string{"test"}
	_, err = repo.SetPolicy(ctx, next, oxygen.SetPolicyOptions{})
	check(err)
	commitFile(ctx, startAgent(ctx, repo, "writer"), "README", "Timeouts are in seconds.\n")

	_, err = repo.Land(ctx, "writer", oxygen.LandOptions{})
	if refused, ok := errors.AsType[*policy.RefusedError](err); ok {
		for _, unmet := range refused.Decision.Unmet() {
			fmt.Println("unmet:", unmet.Kind, unmet.Receipt)
		}
	}
	// The check gets exactly the files that would land. CommandCheck makes one from a command.
	hasReadme := func(_ context.Context, dir string) (bool, error) {
		_, err := os.Stat(filepath.Join(dir, "README"))
		return err == nil, nil
	}
	_, err = repo.SignReceipt(ctx, "test", "writer", hasReadme, oxygen.ReceiptOptions{})
	check(err)
	landing, err := repo.Land(ctx, "writer", oxygen.LandOptions{})
	check(err)
	fmt.Println("landed:", landing.Landed)
	// Output:
	// unmet: receipt test
	// landed: true
}

// Undoing a commit leaves its edits in the files.
func ExampleWorkspace_Undo() {
	ctx := context.Background()
	repo, _, cleanUp := newRepository(ctx)
	defer cleanUp()
	session := startAgent(ctx, repo, "tuner")
	commitFile(ctx, session, "config.toml", "timeout = 0\n")

	_, err := session.Undo(ctx, oxygen.UndoOptions{})
	check(err)
	check(session.Cat(ctx, os.Stdout, "config.toml", oxygen.CatOptions{}))
	status, err := session.Status(ctx, oxygen.StatusOptions{})
	check(err)
	fmt.Println(status.Files[0].Path, "is", status.Files[0].Status)

	_, err = session.Redo(ctx, oxygen.RedoOptions{})
	check(err)
	check(session.Cat(ctx, os.Stdout, "config.toml", oxygen.CatOptions{}))
	// Output:
	// timeout = 30
	// config.toml is modified
	// timeout = 0
}

// A remote is a vault: the directory, or the hub, gets only ciphertext.
func ExampleClone() {
	ctx := context.Background()
	repo, scratch, cleanUp := newRepository(ctx)
	defer cleanUp()

	remote, err := repo.InitVault(ctx, filepath.Join(scratch, "vault"), oxygen.InitVaultOptions{})
	check(err)
	push, err := repo.Push(ctx, oxygen.PushOptions{})
	check(err)
	fmt.Println("changes sent:", push.Sent)

	// These keys are a member's. Other keys first need Vault.RequestToJoin and Vault.AddDevice.
	options := oxygen.Options{Home: identity.Home(filepath.Join(scratch, "keys"))}
	clone, err := oxygen.Clone(ctx, remote.URL, filepath.Join(scratch, "clone"), oxygen.CloneOptions{Options: options})
	check(err)
	defer clone.Close()
	check(clone.Cat(ctx, os.Stdout, "config.toml", oxygen.CatOptions{}))
	// Output:
	// changes sent: 1
	// timeout = 30
}

// Policy asks for a passing check and an approval before an agent's work lands.
func ExampleRepo_SetPolicy() {
	ctx := context.Background()
	repo, _, cleanUp := newRepository(ctx)
	defer cleanUp()

	current, err := repo.Policy(ctx)
	check(err)
	next := current.Policy
	rule := &next.Rules[0] // the first bookmark's
	rule.AgentWork = policy.Checks{Approvals: 1, Receipts: []string{"test"}}
	rule.Runners = rule.Keys
	_, err = repo.SetPolicy(ctx, next, oxygen.SetPolicyOptions{})
	check(err)

	commitFile(ctx, startAgent(ctx, repo, "tuner"), "config.toml", "timeout = 60\n")
	_, err = repo.Land(ctx, "tuner", oxygen.LandOptions{})
	if refusal, ok := errors.AsType[*policy.RefusedError](err); ok {
		for _, unmet := range refusal.Decision.Unmet() {
			fmt.Println("unmet:", unmet.Kind)
		}
	}

	// Workspace.CommandCheck makes a check of a program.
	test := func(_ context.Context, dir string) (bool, error) {
		config, err := os.ReadFile(filepath.Join(dir, "config.toml"))
		return bytes.HasPrefix(config, []byte("timeout = ")), err
	}
	_, err = repo.SignReceipt(ctx, "test", "tuner", test, oxygen.ReceiptOptions{})
	check(err)
	_, err = repo.Approve(ctx, "tuner", oxygen.ApproveOptions{})
	check(err)
	result, err := repo.Land(ctx, "tuner", oxygen.LandOptions{})
	check(err)
	fmt.Println("landed:", result.Landed)
	// Output:
	// unmet: approvals
	// unmet: receipt
	// landed: true
}

// A teammate asks to join a vault, and its admin admits them.
func ExampleVault_AddDevice() {
	ctx := context.Background()
	repo, scratch, cleanUp := newRepository(ctx)
	defer cleanUp()
	remote, err := repo.InitVault(ctx, filepath.Join(scratch, "vault"), oxygen.InitVaultOptions{})
	check(err)

	// The teammate needs only the vault's address.
	theirs, err := oxygen.OpenVault(ctx, remote.URL, oxygen.Options{Home: identity.Home(filepath.Join(scratch, "teammate"))})
	check(err)
	request, err := theirs.RequestToJoin(ctx, oxygen.JoinOptions{Name: "Teammate"})
	check(err)

	// The admin gets the request's text, and its fingerprint by another channel.
	ours, err := repo.Vault(ctx, remote.Name)
	check(err)
	admission, err := ours.AddDevice(ctx, request.Text, oxygen.AddDeviceOptions{Fingerprint: request.Fingerprint})
	check(err)
	// To let them land, add admission.Person to the Keys of a rule in policy.
	fmt.Println(admission.Name, "is a", admission.Role)
	// Output: Teammate is a writer
}

// An agent's work is proposed in a remote, approved there, and landed.
func ExampleProposals() {
	ctx := context.Background()
	repo, scratch, cleanUp := newRepository(ctx)
	defer cleanUp()
	_, err := repo.InitVault(ctx, filepath.Join(scratch, "vault"), oxygen.InitVaultOptions{})
	check(err)
	_, err = repo.Push(ctx, oxygen.PushOptions{})
	check(err)
	commitFile(ctx, startAgent(ctx, repo, "tuner"), "config.toml", "timeout = 60\n")

	proposals := repo.Proposals(oxygen.ProposalsOptions{})
	opened, err := proposals.Open(ctx, "tuner", oxygen.ProposalOptions{Message: "Wait longer"})
	check(err)
	name := strconv.FormatUint(opened.Number, 10)
	detail, err := proposals.Show(ctx, name, oxygen.ShowProposalOptions{})
	check(err)
	fmt.Println(detail.Title, "changes", detail.Diff[0].Path)

	// With Revision, nothing is signed if the agent has pushed again since.
	_, err = proposals.Approve(ctx, name, oxygen.ApproveProposalOptions{Revision: detail.Revision})
	check(err)
	result, err := proposals.Land(ctx, name, oxygen.LandProposalOptions{Fold: true})
	check(err)
	fmt.Println(result.Proposal.State)
	// Output:
	// Wait longer changes config.toml
	// landed
}

// newRepository makes keys, and a repository with one file, in a temporary directory.
func newRepository(ctx context.Context) (repo *oxygen.Repo, scratch string, cleanUp func()) {
	scratch, err := os.MkdirTemp("", "example")
	check(err)
	dir, options := filepath.Join(scratch, "project"), oxygen.Options{Home: identity.Home(filepath.Join(scratch, "keys"))}
	check(os.Mkdir(dir, 0o755))
	check(os.WriteFile(filepath.Join(dir, "config.toml"), []byte("timeout = 30\n"), 0o644))
	repo, err = oxygen.Init(ctx, dir, oxygen.InitOptions{Options: options, Name: "Owner"})
	check(err)
	return repo, scratch, func() { check(errors.Join(repo.Close(), os.RemoveAll(scratch))) }
}

func startAgent(ctx context.Context, repo *oxygen.Repo, name string) *oxygen.Session {
	session, err := repo.StartAgent(ctx, name, oxygen.AgentOptions{InMemory: true})
	check(err)
	return session
}

func commitFile(ctx context.Context, session *oxygen.Session, path, text string) {
	check(session.WriteFile(ctx, path, []byte(text), 0o644))
	_, err := session.Commit(ctx, oxygen.CommitOptions{Message: "Edit " + path})
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
