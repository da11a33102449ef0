package cli

import "github.com/alecthomas/kong"

// A Group is some commands under a title, as in the help.
type Group struct {
	Title    string
	Commands []*kong.Node
}

// Grammar describes every command, for the generator of the manual. No program links it.
func Grammar() (groups []Group) {
	for _, group := range commandGroups() {
		trace, _ := new(app).trace(group.commands, nil) // with no arguments, nothing is wrong
		groups = append(groups, Group{group.title, trace.Model.Children})
	}
	return groups
}
