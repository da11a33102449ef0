package cli

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// A call is a parsed command line. It has no runner if it only asked for help.
type call struct {
	runner
	traits
	// path is the command's name, and any subcommand's.
	path string
}

func (a *app) parse(args []string) (call, error) {
	at := commandIndex(args)
	if at < len(args) {
		switch args[at] {
		case completeCommand:
			return call{&completeCmd{args[at+1:]}, standalone | instant, completeCommand}, nil
		case "help":
			return a.parse(slices.Concat(args[:at], []string{"--help"}, args[at+1:]))
		case "--version":
			return a.parse(slices.Concat(args[:at], []string{"version"}, args[at+1:]))
		}
	}
	// Building a grammar is most of what parsing costs, so build only the named command's.
	var named []command
	if at < len(args) {
		if c, found := findCommand(args[at]); found {
			named = []command{c}
		} else {
			named = allCommands() // for kong to suggest from
		}
	}
	trace, err := a.trace(named, args)
	if err == nil && (bool(a.Help) || len(named) == 0 && !a.JSON) {
		return call{}, a.showHelp(trace)
	}
	if err == nil && len(named) == 0 {
		err = errors.New("name a command")
	}
	if err == nil {
		err = trace.Validate()
	}
	if err != nil {
		a.JSON = a.JSON || asksForJSON(args)
		return call{}, usageFailure(err, trace, args[at:])
	}
	return call{trace.Selected().Target.Addr().Interface().(runner), named[0].traits, commandPath(trace.Selected())}, nil
}

func commandPath(node *kong.Node) string {
	if node.Parent.Parent == nil {
		return node.Name
	}
	return commandPath(node.Parent) + " " + node.Name
}

// commandIndex finds the first argument that is not a global flag or its value.
func commandIndex(args []string) int {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case !strings.HasPrefix(arg, "-") || arg == "--version":
			return i
		case arg == "--directory" || strings.TrimLeft(arg[1:], "qh") == "C":
			i++
		}
	}
	return len(args)
}

// asksForJSON looks in arguments that do not parse.
func asksForJSON(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	return slices.Contains(args, "--json")
}

// trace fills in the global flags and a command. It does not check that nothing is missing.
func (a *app) trace(commands []command, args []string) (*kong.Context, error) {
	options := []kong.Option{
		kong.Name("oxy"), kong.NoDefaultHelp(),
		kong.KindMapper(reflect.String, kong.MapperFunc(decodeString)),
		kong.TypeMapper(reflect.TypeFor[[]string](), kong.MapperFunc(decodeStrings)),
	}
	for _, c := range commands {
		options = append(options, kong.DynamicCommand(c.name, c.summary+".", "", c.grammar))
	}
	// The grammars are fixed, and a test builds each: only the arguments can be wrong.
	trace, err := kong.Trace(kong.Must(&a.globalFlags, options...), args)
	if err = cmp.Or(err, trace.Error); err == nil {
		err = trace.Reset()
	}
	if err == nil {
		_, err = trace.Apply()
	}
	return trace, err
}
