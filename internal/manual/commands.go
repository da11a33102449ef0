package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/oxygen-vcs/oxy/internal/cli"
)

// topics gives the page that explains each command.
var topics = map[string]string{
	"agents.md":      "agent land",
	"conflicts.md":   "resolve",
	"gate.md":        "identity policy approve receipt cosign seal tag verify",
	"git.md":         "init",
	"git-history.md": "git",
	"history.md":     "status diff commit restore log show blame cat bookmark switch merge pick revert fold squash undo redo op gc",
	"hooks.md":       "hook",
	"hub.md":         "account token hub",
	"mcp.md":         "mcp",
	"proposals.md":   "proposal",
	"remotes.md":     "clone push fetch pull remote",
	"roles.md":       "role",
	"runners.md":     "runner",
	"vault.md":       "vault",
	"web.md":         "web",
}

func commandsPage(code *source, objects *objects) (string, error) {
	program, err := code.checked(cliPackage)
	if err != nil {
		return "", err
	}
	var contents [][]string
	var body strings.Builder
	for _, group := range cli.Grammar() {
		var links []string
		for _, top := range group.Commands {
			links = append(links, fmt.Sprintf("[`%s`](#%s)", top.Name, anchor(top.Name)))
			for _, node := range withSubcommands(top) {
				body.WriteString(describeCommand(node))
				if !node.Leaf() {
					continue
				}
				var results []string
				for _, result := range program.reported(node.Target.Type().Name()) {
					results = append(results, objects.describe(result, "json.md"))
				}
				if len(results) > 0 {
					fmt.Fprintf(&body, "JSON: %s.\n\n", strings.Join(results, ", or "))
				}
			}
		}
		contents = append(contents, []string{group.Title, strings.Join(links, ", ")})
	}
	return generatedNote + "# Commands\n\n" +
		"`oxy help COMMAND` prints the same descriptions. [The command line](cli.md) has the global flags,\n" +
		"the environment and the exit codes.\n\n" +
		table([]string{"For", "Commands"}, contents) + strings.TrimSuffix(body.String(), "\n"), nil
}

func withSubcommands(node *kong.Node) []*kong.Node {
	all := []*kong.Node{node}
	for _, child := range node.Children {
		all = append(all, withSubcommands(child)...)
	}
	return all
}

func describeCommand(node *kong.Node) string {
	heading, about := "###", prose(node.Help+" "+node.Detail)
	if node.DefaultCmd != nil {
		about += fmt.Sprintf(" On its own it is `%s`.", node.DefaultCmd.Path())
	}
	if node.Depth() == 0 {
		heading = "##"
		for page, commands := range topics {
			if slices.Contains(strings.Fields(commands), node.Name) {
				about += fmt.Sprintf(" See [%s](%[1]s).", page)
			}
		}
	}
	text := fmt.Sprintf("%s `%s`\n\n%s\n\n", heading, node.Path(), about)
	if !node.Leaf() {
		return text
	}

	var rows [][]string
	var flags []string
	usage, last := []string{node.FullPath()}, []string{}
	for _, argument := range node.Positional {
		name := strings.ToUpper(strings.ReplaceAll(argument.Name, "-", "_"))
		rows = append(rows, []string{asCode(name), prose(argument.Help)})
		if argument.IsCumulative() {
			name += "..."
		}
		if argument.Name == "command" {
			last = []string{"--", name}
		} else {
			usage = append(usage, optional(name, argument))
		}
	}
	for _, flag := range node.Flags {
		value, long := "", "--"+flag.Name
		if !flag.IsBool() {
			value = " " + cmp.Or(flag.PlaceHolder, strings.ToUpper(flag.Name))
		}
		shortest, both := long, long
		if flag.Short != 0 {
			shortest = "-" + string(flag.Short)
			both = shortest + ", " + long
		}
		flags = append(flags, optional(shortest+value, flag.Value))
		rows = append(rows, []string{asCode(both + value), prose(flag.Help) + exclusions(flag, node.Flags)})
	}
	return text + "```text\n" + wrap(slices.Concat(usage, flags, last)) + "\n```\n\n" + table([]string{"Argument", "Meaning"}, rows)
}

func optional(text string, value *kong.Value) string {
	if value.Required {
		return text
	}
	return "[" + text + "]"
}

func exclusions(flag *kong.Flag, all []*kong.Flag) (text string) {
	for _, other := range all {
		if other != flag && slices.ContainsFunc(other.Xor, func(group string) bool { return slices.Contains(flag.Xor, group) }) {
			text += fmt.Sprintf(" Not with `--%s`.", other.Name)
		}
	}
	return text
}

func wrap(words []string) string {
	const width = 96
	lines := []string{words[0]}
	for _, word := range words[1:] {
		if last := &lines[len(lines)-1]; len(*last)+len(word) < width {
			*last += " " + word
		} else {
			lines = append(lines, "    "+word)
		}
	}
	return strings.Join(lines, "\n")
}

// literal matches what the help, which is plain text, means as code: a quoted command, a flag or a variable.
var literal = regexp.MustCompile("`[^`]*`" + `|'oxy [^']*'|\B--?[a-z][a-z-]*|\bOXY_\w+`)

func prose(help string) string {
	return literal.ReplaceAllStringFunc(oneLine(help), func(text string) string { return asCode(strings.Trim(text, "'`")) })
}
