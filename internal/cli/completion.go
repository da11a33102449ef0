package cli

import (
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// completeCommand is what the scripts call, with the words up to the cursor. It
// prints one candidate a line; with none, the shell completes file names.
const completeCommand = "__complete"

const bashCompletion = `# Add to ~/.bashrc: eval "$(oxy completion bash)"
_oxy() {
	local line
	COMPREPLY=()
	while IFS= read -r line; do
		printf -v line %q "$line"
		COMPREPLY+=("$line")
	done < <(oxy __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _oxy oxy
`

const zshCompletion = `#compdef oxy
# Add to ~/.zshrc, after compinit: source <(oxy completion zsh)
_oxy() {
	local -a found
	found=(${(f)"$(oxy __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
	if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _oxy ]]; then _oxy "$@"; else compdef _oxy oxy; fi
`

const fishCompletion = `# Add to ~/.config/fish/config.fish: oxy completion fish | source
function __oxy_complete
	set -l word (commandline -ct)
	set -l found (oxy __complete (commandline -opc)[2..] "$word" 2>/dev/null)
	if set -q found[1]
		printf '%s\n' $found
	else
		__fish_complete_path "$word"
	end
end
complete -c oxy -f -a '(__oxy_complete)'
`

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCmd) run(a *app) error {
	type completion struct {
		// Script is for the shell to evaluate.
		Script string `json:"script"`
	}
	scripts := map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}
	return report(a, completion{scripts[c.Shell]}, nil, func(c completion) { a.out.raw(c.Script) })
}

type completeCmd struct{ words []string }

func (c *completeCmd) run(a *app) error {
	if len(c.words) == 0 {
		return nil
	}
	before, word := c.words[:len(c.words)-1], c.words[len(c.words)-1]
	// Bash splits --flag=value in three; the other shells leave it whole.
	before = slices.DeleteFunc(slices.Clone(before), func(w string) bool { return w == "=" })
	var prefix string
	if flag, value, found := strings.Cut(word, "="); found && strings.HasPrefix(flag, "--") {
		before, prefix, word = append(before, flag), flag+"=", value
	} else if word == "=" {
		word = ""
	}
	trace, _ := new(app).trace(allCommands(), nil) // only the grammar is wanted
	at := walk(trace.Model.Node, before)
	for _, candidate := range a.candidates(at, word) {
		if strings.HasPrefix(candidate, word) {
			a.out.line("%s%s", prefix, candidate)
		}
	}
	return nil
}

// A cursor is a place in the grammar.
type cursor struct {
	node        *kong.Node
	arguments   int        // how many the node has had
	pending     *kong.Flag // the flag whose value comes next
	directories []string   // the values of -C
}

func walk(root *kong.Node, words []string) cursor {
	at := cursor{node: root}
	for _, word := range words {
		child := slices.IndexFunc(at.node.Children, func(n *kong.Node) bool { return n.Name == word })
		switch {
		case at.pending != nil:
			if at.pending.Short == 'C' {
				at.directories = append(at.directories, word)
			}
			at.pending = nil
		case strings.HasPrefix(word, "-"):
			for _, flag := range at.flags() {
				if !flag.IsBool() && (word == "--"+flag.Name || word == "-"+string(flag.Short)) {
					at.pending = flag
				}
			}
		case child >= 0:
			at.node, at.arguments = at.node.Children[child], 0
		default:
			at.arguments++
		}
	}
	return at
}

func (c cursor) flags() []*kong.Flag { return slices.Concat(c.node.AllFlags(true)...) }

func (a *app) candidates(at cursor, word string) []string {
	var value *kong.Value
	switch {
	case at.pending != nil:
		value = at.pending.Value
	case strings.HasPrefix(word, "-"):
		return lists.Map(at.flags(), func(f *kong.Flag) string { return "--" + f.Name })
	case at.arguments < len(at.node.Positional):
		value = at.node.Positional[at.arguments]
	default:
		return lists.Map(at.node.Children, func(n *kong.Node) string { return n.Name })
	}
	if value.Enum != "" {
		return value.EnumSlice()
	}
	kind := value.Tag.Get("complete")
	if kind == "" || a.enter(at.directories) != nil || a.open() != nil {
		return nil
	}
	defer a.repo.Close()
	return a.names(kind)
}

// names lists what a complete tag asks for. A failure only means fewer candidates.
func (a *app) names(kind string) (names []string) {
	switch kind {
	case "cosign":
		return append(a.names("bookmark"), cosignPolicy)
	case "person":
		people, _ := a.repo.Identities(a.ctx)
		return lists.Map(people, func(p oxygen.Identity) string { return p.Name })
	case "delegate":
		me, _ := a.repo.Identity(a.ctx, "")
		return lists.Set(lists.Map(me.Delegates, func(d oxygen.Delegate) string { return d.Name }))
	}
	workspaces, _ := a.repo.Workspaces(a.ctx)
	for _, w := range workspaces {
		if w.Agent && (kind == "agent" || kind == "source") || !w.Agent && kind == "workspace" {
			names = append(names, w.Name)
		}
	}
	if kind == "bookmark" || kind == "source" {
		bookmarks, _ := a.repo.Bookmarks(a.ctx, oxygen.ListBookmarksOptions{})
		names = append(names, lists.Map(bookmarks, func(b oxygen.Bookmark) string { return b.Name })...)
	}
	return names
}
