package gitremote

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/git"
)

// local is the repository on this machine.
type local struct {
	git.Repo
	// common is the git directory that all worktrees share.
	common  string
	shallow bool
}

func openLocal(ctx context.Context, gitDir string) (*local, error) {
	dir, err := filepath.Abs(gitDir)
	if err != nil {
		return nil, err
	}
	l := &local{Repo: git.Repo{Dir: dir}}
	out, err := l.Line(ctx, "rev-parse", "--show-object-format", "--is-shallow-repository", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return nil, err
	}
	fields := strings.SplitN(out, "\n", 3)
	if len(fields) < 3 || idSize(fields[0]) == 0 {
		return nil, fmt.Errorf("git rev-parse answered %q", out)
	}
	l.Format, l.shallow, l.common = fields[0], fields[1] == "true", filepath.FromSlash(fields[2])
	return l, nil
}

// withoutVaults keeps git, in a clone that was made with --filter, from asking a vault for an
// object that is missing. That fetch would wait for ever for the one that ran the command.
func withoutVaults(c git.Command) git.Command {
	c.Args = append([]string{"-c", "protocol.oxy.allow=never"}, c.Args...)
	return c
}

func (l *local) Run(ctx context.Context, c git.Command) ([]byte, error) {
	return l.Repo.Run(ctx, withoutVaults(c))
}

func (l *local) Start(ctx context.Context, c git.Command) (*git.Process, error) {
	return l.Repo.Start(ctx, withoutVaults(c))
}

// command runs git on the history as the objects have it, without grafts. Its
// input is a line for each ID.
func command(want, without []git.ID, args ...string) git.Command {
	var lines strings.Builder
	for _, id := range want {
		lines.WriteString(id.String() + "\n")
	}
	for _, id := range without {
		lines.WriteString("^" + id.String() + "\n")
	}
	return git.Command{Args: args, Env: []string{"GIT_GRAFT_FILE="}, Stdin: strings.NewReader(lines.String())}
}

// eachLine passes on what a command prints.
func (l *local) eachLine(ctx context.Context, c git.Command, use func(string) error) error {
	p, err := l.Start(ctx, c)
	if err != nil {
		return err
	}
	defer p.Stop()
	for {
		line, err := p.Out.ReadString('\n')
		if err != nil {
			return p.Wait()
		}
		if err := use(strings.TrimSuffix(line, "\n")); err != nil {
			return err
		}
	}
}

// follow resolves a revision such as "main~2" as the user's git does, through
// grafts and replace refs, so that a push sends the commit that git names.
func (l *local) follow(ctx context.Context, revision string) (string, error) {
	if !strings.ContainsAny(revision, "~^:") {
		return revision, nil
	}
	out, err := l.Run(ctx, git.Command{Args: []string{"rev-parse", "--verify", "--quiet", "--end-of-options", revision}, Replace: true})
	if git.ExitCode(err) == 1 {
		err = nil // the empty revision names nothing either
	}
	return strings.TrimSpace(string(out)), err
}

func (l *local) isAncestor(ctx context.Context, older, newer git.ID) (bool, error) {
	_, err := l.Run(ctx, command(nil, nil, "merge-base", "--is-ancestor", older.String(), newer.String()))
	if git.ExitCode(err) == 1 {
		return false, nil
	}
	return err == nil, err
}

// An object is what a revision names. It is zero if the repository has no such thing.
type object struct {
	id   git.ID
	kind string
}

// A finder looks up objects through one process.
type finder struct{ *git.Process }

func (l *local) finder(ctx context.Context) (finder, error) {
	p, err := l.Start(ctx, git.Command{
		Args: []string{"cat-file", "--batch-check=%(objectname) %(objecttype)"},
		// A partial clone must not ask its origin for each object that it lacks.
		Env: []string{"GIT_NO_LAZY_FETCH=1", "GIT_GRAFT_FILE="},
	})
	return finder{p}, err
}

// find takes revisions of one line each.
func (f finder) find(revisions ...string) ([]object, error) {
	if len(revisions) == 0 {
		return nil, nil
	}
	// Git answers while it reads, and a failure to write shows as one to read.
	go func() { _, _ = io.WriteString(f.In, strings.Join(revisions, "\n")+"\n") }()
	objects := make([]object, len(revisions))
	for i := range objects {
		line, err := f.Out.ReadString('\n')
		if err != nil {
			return nil, f.Cause(io.ErrUnexpectedEOF)
		}
		name, kind, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if id, err := git.ParseID(name); err == nil && (kind == "commit" || kind == "tag" || kind == "tree" || kind == "blob") {
			objects[i] = object{id, kind}
		}
	}
	return objects, nil
}

// present returns those of the objects that the repository has.
func (f finder) present(ids []git.ID) (found []git.ID, err error) {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = id.String()
	}
	objects, err := f.find(names...)
	for i, o := range objects {
		if o.id == ids[i] {
			found = append(found, o.id)
		}
	}
	return found, err
}

func (f finder) hasAll(ids []git.ID) (bool, error) {
	found, err := f.present(ids)
	return len(found) == len(ids), err
}
