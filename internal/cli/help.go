package cli

import (
	"runtime/debug"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/oxygen-vcs/oxy/internal/lists"
)

func (a *app) showHelp(trace *kong.Context) error {
	var text strings.Builder
	var err error
	if trace.Selected() == nil {
		writeOverview(&text)
	} else {
		trace.Stdout = &text
		err = kong.DefaultHelpPrinter(kong.HelpOptions{WrapUpperBound: 100, ValueFormatter: kong.DefaultHelpValueFormatter}, trace)
	}
	type help struct {
		Help string `json:"help"`
	}
	return report(a, help{text.String()}, err, func(h help) { a.out.raw(h.Help) })
}

func writeOverview(text *strings.Builder) {
	text.WriteString("Oxygen is version control for people who work with many AI coding agents.\n\n" +
		"Usage: oxy [-C DIR] [--json] [-q] COMMAND ...\n")
	for _, group := range commandGroups() {
		text.WriteString("\n" + group.title + ":\n")
		for _, c := range group.commands {
			text.WriteString("  " + pad(c.name, 12) + c.summary + "\n")
		}
	}
	text.WriteString("\nBegin with `oxy init`, then `oxy agent start NAME`. `oxy help COMMAND` says more.\n")
}

// usageFailure adds where to look next to a mistake in the arguments, which begin at the command.
func usageFailure(err error, trace *kong.Context, args []string) error {
	message := strings.NewReplacer("missing flags: ", "missing ", `expected "<`, "missing <", `>"`, ">", `..."`, "...",
		"expected a float but got", "give a number with no unit, and not", "expected a valid 64 bit int but got", "give a whole number, and not", `" (string)`, `"`,
	).Replace(err.Error())
	if f := subcommandFailure(message, trace.Selected(), args); f != nil {
		return f
	}
	if node := trace.Selected(); node != nil {
		f := failf(codeUsage, "%s", message)
		f.detail = []string{"Usage: oxy " + node.Summary(), "`" + node.FullPath() + " --help` says more."}
		if flag, unknown := strings.CutPrefix(message, "unknown flag -"); unknown && !strings.HasPrefix(flag, "-") {
			f.message, _, _ = strings.Cut(message, ", did you mean") // every letter is near every other
			if node.Name == "commit" && f.message == "unknown flag -a" {
				f.message += ": every edit is committed without it"
			}
			if len(node.Positional) > 0 && !runsCommand(node) {
				f.detail = append(f.detail, "Put -- before an argument that begins with a dash.")
			}
		}
		if runsCommand(node) && strings.HasPrefix(message, "unknown flag") {
			f.detail = append(f.detail, "Put -- before the command, and its flags are its own.")
		}
		return f
	}
	if len(args) > 0 && strings.HasPrefix(message, "unexpected argument") {
		message = strings.Replace(message, "unexpected argument", "there is no command", 1)
		if advice := adviceForHabit(args[0]); advice != "" {
			message = "there is no command " + args[0] + ": " + advice
		}
	}
	f := failf(codeUsage, "%s", message)
	f.detail = []string{"`oxy help` lists the commands."}
	return f
}

func runsCommand(node *kong.Node) bool {
	return len(node.Positional) > 0 && node.Positional[len(node.Positional)-1].Name == "command"
}

// subcommandFailure lists the subcommands if one is missing or unknown, and is otherwise nil.
func subcommandFailure(message string, node *kong.Node, args []string) *failure {
	if node == nil {
		return nil
	} else if node.Parent.DefaultCmd == node && !slices.Contains(args, node.Name) {
		node = node.Parent
	}
	word, unknown := strings.CutPrefix(message, "unexpected argument ")
	if len(node.Children) == 0 || !unknown && !strings.HasPrefix(message, "expected ") {
		return nil
	}
	f := failf(codeUsage, "name a command after `%s`", node.FullPath())
	if unknown {
		f.message = "there is no command " + commandPath(node) + " " + word
	}
	names := lists.Map(node.Children, func(child *kong.Node) string { return child.Name })
	f.detail = []string{"`" + node.FullPath() + " --help` describes its commands: " + strings.Join(names, ", ") + "."}
	return f
}

type versionCmd struct{}

func (*versionCmd) run(a *app) error {
	type version struct {
		// Version is this program's.
		Version string `json:"version"`
	}
	return report(a, version{programVersion()}, nil, func(v version) { a.out.line("oxy %s", v.Version) })
}

func programVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}
