package hook

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// describe writes a change's message from the names of files and tools alone.
// Commands, prompts and their descriptions may hold secrets.
func (e event) describe(files []oxygen.FileStatus) string {
	const most = 3
	verbs := map[oxygen.FileVerb]string{oxygen.FileAdded: "add", oxygen.FileModified: "edit", oxygen.FileDeleted: "delete", oxygen.FileRenamed: "rename"}
	var parts, tools []string
	for i, f := range files[:min(len(files), most)] {
		part := oneLine(string(f.Path))
		if f.From != "" {
			part = oneLine(string(f.From)) + " to " + part
		}
		if i == 0 || f.Status != files[i-1].Status {
			part = verbs[f.Status] + " " + part
		}
		parts = append(parts, part)
	}
	message := strings.Join(parts, ", ")
	if len(files) > most {
		message += fmt.Sprintf(" and %d more", len(files)-most)
	}
	for _, c := range e.calls() {
		if name := oneLine(fmt.Sprintf("%.64s", c.Tool)); name != "" && len(tools) < most && !slices.Contains(tools, name) {
			tools = append(tools, name)
		}
	}
	if len(tools) > 0 {
		message += " (" + strings.Join(tools, ", ") + ")"
	}
	return strings.ToUpper(message[:1]) + message[1:]
}

// oneLine quotes a name that could start a line, or is not text.
func oneLine(name string) string {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}
