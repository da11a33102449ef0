package hook

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/errkind"
)

// ErrSettings means that a tool's settings file cannot be read, or is not the JSON that the tool expects.
var ErrSettings = errors.New("the tool's settings cannot be read")

// maxSettings is the size limit of a settings file.
const maxSettings = 16 << 20

// Both tools list, under "hooks" and then an event's name, groups of handlers.
type (
	group struct {
		Matcher string    `json:"matcher,omitempty"`
		Hooks   []handler `json:"hooks"`
	}
	handler struct {
		Type    string `json:"type"`
		Command string `json:"command"`
		Timeout int    `json:"timeout,omitempty"`
	}
)

const hooksKey = "hooks"

// A receipt is what was there before the hooks, and so stays even if they leave it empty.
type receipt struct {
	Dir  bool `json:"dir"`
	File bool `json:"file"`
	// Blank is the whole file, if it held no JSON.
	Blank *string `json:"blank"`
	// Keys lists "hooks" and the events under it.
	Keys []string `json:"keys"`
}

// settings is one tool's settings file in one directory.
type settings struct {
	*document
	tool Tool
	path string
	// stored is the file as it was read, and found describes it.
	stored []byte
	found  receipt
	ours   *regexp.Regexp
}

func loadSettings(dir string, tool Tool) (*settings, error) {
	if err := tool.check(); err != nil {
		return nil, err
	}
	const word = `(?:[^\s'\\;&|]|'[^']*'|\\')+`
	s := &settings{
		tool: tool, path: filepath.Join(dir, tool.Settings()),
		ours: regexp.MustCompile(`^` + word + ` hook run --tool ` + string(tool) + `(?: --home ` + word + `)?$`),
	}
	if err := s.load(); err != nil {
		return nil, errkind.New(ErrSettings, "%s: %w; nothing was changed", s.path, err)
	}
	return s, nil
}

func (s *settings) load() (err error) {
	_, noDir := os.Lstat(filepath.Dir(s.path))
	_, noFile := os.Lstat(s.path)
	if s.found.Dir, s.found.File = noDir == nil, !errors.Is(noFile, fs.ErrNotExist); s.found.File {
		if info, err := os.Stat(s.path); err != nil {
			return errors.Unwrap(err)
		} else if !info.Mode().IsRegular() || info.Size() > maxSettings {
			return fmt.Errorf("it is not a file of at most %d MiB", maxSettings>>20)
		}
		if s.stored, err = os.ReadFile(s.path); err != nil {
			return errors.Unwrap(err)
		}
	}
	if s.document, err = parseDocument(s.stored); err != nil {
		return err
	}
	if s.found.File && string(s.bytes()) != string(s.stored) {
		s.found.Blank = new(string(s.stored))
	}
	root := s.root()
	hooks := root.member(hooksKey)
	err = cmp.Or(s.expect(root, '{', "the settings must be an object"), s.expect(hooks, '{', `"hooks" must be an object`))
	for _, sub := range s.tool.subscriptions() {
		err = cmp.Or(err, s.expect(hooks.member(sub.event), '[', fmt.Sprintf("%q must be a list", sub.event)))
	}
	if hooks != nil {
		s.found.Keys = []string{hooksKey}
		for _, event := range hooks.children {
			s.found.Keys = append(s.found.Keys, event.key)
		}
	}
	return err
}

// A place is one of our handlers, with what is around it.
type place struct{ event, group, handler *value }

func (s *settings) places() (places []place) {
	for _, event := range s.root().member(hooksKey).all() {
		for _, group := range event.children {
			for _, handler := range group.member(hooksKey).all() {
				if s.ours.MatchString(s.stringOf(handler.member("command"))) {
					places = append(places, place{event, group, handler})
				}
			}
		}
	}
	return places
}

func (s *settings) installed() bool { return len(s.places()) > 0 }

// install adds the handlers that are missing. Of one that is there it sets only
// the command, since the user may have tuned the rest.
func (s *settings) install(command string) {
	var present []string
	for _, p := range slices.Backward(s.places()) {
		present = append(present, p.event.key)
		if v := p.handler.member("command"); s.stringOf(v) != command {
			s.replace(v.start, v.end, string(encode(command)))
		}
	}
	if s.root().member(hooksKey) == nil {
		s.add(s.root(), hooksKey, []byte("{}"))
	}
	for _, sub := range s.tool.subscriptions() {
		if slices.Contains(present, sub.event) {
			continue
		}
		if hooks := s.root().member(hooksKey); hooks.member(sub.event) == nil {
			s.add(hooks, sub.event, []byte("[]"))
		}
		s.add(s.root().member(hooksKey).member(sub.event), "", encode(group{sub.matcher, []handler{{"command", command, sub.timeout}}}))
	}
}

// uninstall removes our handlers, and whatever that empties and was not there before.
func (s *settings) uninstall(before receipt) {
	for places := s.places(); len(places) > 0; places = s.places() {
		p, root := places[0], s.root()
		hooks := root.member(hooksKey)
		switch handlers := p.group.member(hooksKey); {
		case len(handlers.children) > 1:
			s.remove(handlers, p.handler)
		case len(p.event.children) > 1 || slices.Contains(before.Keys, p.event.key):
			s.remove(p.event, p.group)
		case len(hooks.children) > 1 || slices.Contains(before.Keys, hooksKey):
			s.remove(hooks, hooks.children[slices.IndexFunc(hooks.children, func(v *value) bool { return v.start == p.event.start })])
		default:
			s.remove(root, hooks)
		}
	}
}

func (s *settings) save() error {
	if string(s.bytes()) == string(s.stored) {
		return nil
	}
	return atomicfile.Write(s.path, s.bytes())
}

// saveOrRemove returns an emptied file to what it was before, and reports whether there still is one.
func (s *settings) saveOrRemove(before receipt) (remains bool, err error) {
	_, notLink := os.Readlink(s.path)
	switch {
	case strings.Trim(s.text, jsonSpace) != "{}":
	case before.Blank != nil:
		return true, atomicfile.Write(s.path, []byte(*before.Blank))
	case !before.File && notLink != nil:
		if err = atomicfile.Remove(s.path); err == nil && !before.Dir {
			_ = os.Remove(filepath.Dir(s.path)) // only if it is empty
		}
		return false, err
	}
	return true, s.save()
}
