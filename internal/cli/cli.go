// Package cli is the oxy command. Each command is a struct that kong fills in
// from the arguments, and whose run method calls the public library once and
// reports the result.
//
// The program starts for every tool call of every agent, so whatever a quick
// command can do without is put off until it is needed.
package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// An app is one run of the program.
type app struct {
	globalFlags
	ctx       context.Context
	interrupt func() // makes Ctrl-C cancel ctx from now on

	dir  string       // the current directory after -C: absolute, and free of links
	repo *oxygen.Repo // nil for a standalone command
	// startDir is the current directory before -C, unless that makes it irrelevant.
	startDir string
	// only is set in an oxy that acts for a confined agent.
	only oxygen.WorkspaceRef

	out *printer
	// chat is for confirmations and hints. It is out, unless -q discards it.
	chat     *printer
	errOut   *printer
	progress progressBar
	// newPassphrase is set if the owner key is about to be made, and asks only once.
	newPassphrase func() (string, error)
	// passphraseNote says where the last passphrase came from, unless it was typed.
	passphraseNote string
	// aliasOrigins gives the file and line of each revset alias that was read.
	aliasOrigins map[string]string
	// serveMCP is set only in oxy-mcp.
	serveMCP SessionServer
	// hubProgram is set only in oxy-hub.
	hubProgram *HubProgram
	// adjust has the last word on the library's options.
	adjust func(*oxygen.Options)
}

// Main runs a command line, less the program's name, and returns the exit
// code. It owns the process: its streams, signals and garbage collector.
func Main(args []string) int { return MainWith(args, nil) }

// MainWith is Main for tests that need another clock, or another place for a remote.
func MainWith(args []string, adjust func(*oxygen.Options)) int {
	a := &app{adjust: adjust}
	return a.main(a.serve(args))
}

func (a *app) main(args []string) int {
	delayCollection()
	a.out, a.errOut = newPrinter(os.Stdout), newPrinter(os.Stderr)
	a.ctx, a.interrupt = interruptible()
	if at := commandIndex(args); at < len(args) && args[at] == "hook" {
		return a.asHook(func() int { return a.exitCode(args) })
	}
	return a.exitCode(args)
}

func (a *app) exitCode(args []string) int {
	err := a.run(args)
	if a.progress.clear(); err != nil {
		err = a.withAdvice(err, args)
	}
	if err != nil && a.JSON && a.describe(err).message != "" {
		a.printJSON(a.describe(err).asJSON())
	}
	if closeErr := a.out.close(); err == nil {
		err = closeErr
	}
	if err == nil || a.out.readerLeft() {
		return exitDone
	}
	f := a.describe(err)
	if !a.JSON || a.out.failed() {
		f.print(a.errOut)
	}
	return f.exit
}

func (a *app) run(args []string) error {
	call, err := a.parse(args)
	if err != nil || call.runner == nil {
		return err
	}
	if a.chat = a.out; a.Quiet {
		a.chat = discardingPrinter()
	}
	_, anywhere := call.runner.(interface{ worksAnywhere() })
	if err := a.enter(a.Directory); err != nil && (!anywhere || len(a.Directory) > 0) {
		return err
	}
	if done, err := a.delegate(call, args); done {
		return err
	}
	if !call.has(instant) {
		defer whenSlow(a.interrupt, limitHeap).Stop()
	}
	if call.has(paged) && !a.JSON && !a.serving() {
		a.out.page()
	}
	if !call.has(standalone) {
		if err := a.open(); err != nil {
			return err
		}
		defer a.repo.Close()
	}
	return call.run(a)
}

// enter sets the directory that relative paths start from, without changing the process's.
func (a *app) enter(steps []string) (err error) {
	if len(steps) == 0 || !filepath.IsAbs(steps[0]) {
		if a.startDir, err = os.Getwd(); err != nil {
			return failf(codeNotFound, "the current directory is gone or unreadable: change to another (%v)", err)
		}
	}
	dir := a.startDir
	for _, step := range steps {
		if filepath.IsAbs(step) {
			dir = step
		} else {
			dir += string(filepath.Separator) + step // Join would undo "link/.." as text
		}
	}
	a.dir, err = filepath.EvalSymlinks(dir + string(filepath.Separator))
	if errors.Is(err, fs.ErrNotExist) {
		return failf(codeNotFound, "there is no directory %s", dir)
	} else if err != nil {
		return failf(codeFailed, "cannot work in %s: %v", dir, err)
	}
	return nil
}

// path makes an argument absolute, and follows no link in it. An empty one
// stays empty, so that it is never taken for the whole directory.
func (a *app) path(arg string) string {
	if arg == "" || filepath.IsAbs(arg) {
		return arg
	}
	return filepath.Join(a.dir, arg)
}

func (a *app) paths(args []string) []string { return lists.Map(args, a.path) }

// nearby shortens a directory that lies below the current one. An in-memory session has none.
func (a *app) nearby(dir string) string {
	if rel, err := filepath.Rel(a.dir, dir); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return cmp.Or(dir, "(in memory)")
}

// report passes on a call's error, or prints its result: as JSON, or else with show.
// The manual's JSON reference is made from the types with which each command reaches it.
func report[T any](a *app, result T, err error, show func(T)) error {
	a.progress.clear()
	switch {
	case err != nil:
		return err
	case a.JSON:
		a.printJSON(result)
	default:
		show(result)
	}
	return nil
}

func (a *app) printJSON(value any) {
	if list := reflect.ValueOf(value); list.Kind() == reflect.Slice && list.Len() > 0 && list.Type().Elem().Implements(reflect.TypeFor[json.Marshaler]()) {
		a.printJSONList(list)
		return
	}
	encoder := json.NewEncoder(a.out)
	encoder.SetEscapeHTML(false)
	a.out.remember(encoder.Encode(value))
}

// printJSONList writes each element as it encodes itself. An encoder would scan that again, and hold the whole list.
func (a *app) printJSONList(list reflect.Value) {
	separator := "["
	for i := 0; i < list.Len() && !a.out.failed(); i++ {
		data, err := list.Index(i).Addr().Interface().(json.Marshaler).MarshalJSON()
		a.out.remember(err)
		a.out.raw(separator)
		_, _ = a.out.Write(data) // the printer remembers a failure
		separator = ","
	}
	a.out.raw("]\n")
}
