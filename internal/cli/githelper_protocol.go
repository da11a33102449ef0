package cli

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/vault/gitremote"
)

// converse answers git as gitremote-helpers(7) describes.
func (h *gitHelper) converse(input io.Reader) error {
	var fetches, pushes []string
	for lines := bufio.NewReader(input); !h.out.failed(); {
		line, err := lines.ReadString('\n')
		if err != nil {
			return nil // git has gone, and half a batch is not to be run
		}
		switch verb, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); {
		case verb == "capabilities":
			h.out.raw("option\nfetch\npush\ncheck-connectivity\nobject-format\n\n")
		case verb == "option":
			h.out.raw(h.setOption(rest) + "\n")
		case verb == "list":
			err = h.list(rest == "for-push")
		case verb == "fetch":
			id, _, _ := strings.Cut(rest, " ")
			fetches = append(fetches, id)
		case verb == "push":
			pushes = append(pushes, rest)
		case verb != "":
			err = fmt.Errorf("git sent the unknown command %.40q", verb)
		case len(fetches) > 0:
			fetches, err = nil, h.fetch(fetches)
		case len(pushes) > 0:
			pushes, err = nil, h.pushRefs(pushes)
		default:
			return nil
		}
		if err != nil {
			return err
		}
		h.errOut.flush()
		h.out.flush()
	}
	return h.out.err
}

func (h *gitHelper) setOption(text string) (answer string) {
	name, value, _ := strings.Cut(text, " ")
	if strings.HasPrefix(value, `"`) {
		// Git's C style is a part of Go's.
		var err error
		if value, err = strconv.Unquote(value); err != nil {
			return "error the value is badly quoted"
		}
	}
	flags := map[string]*bool{
		"progress": &h.showsProgress, "force": &h.force, "cloning": &h.cloning, "check-connectivity": &h.checks,
		"atomic": &h.push.Atomic, "dry-run": &h.push.DryRun,
	}
	if flag := flags[name]; flag != nil {
		*flag = value == "true"
		return "ok"
	}
	switch name {
	case "verbosity":
		h.Quiet = value == "0"
	case "object-format", "force-if-includes": // the first is always given, and git sees to the second
	case "cas":
		ref, id, _ := strings.Cut(value, ":")
		h.leases[ref] = id
	case "pushcert": // every push is signed, but not with git's certificate
		if value != "if-asked" {
			return "unsupported"
		}
	case "push-option":
		branch, found := strings.CutPrefix(value, "default-branch=")
		if !found {
			h.errOut.line("The only push option is default-branch=NAME.")
			return "unsupported"
		}
		h.push.Head = "refs/heads/" + strings.TrimPrefix(branch, "refs/heads/")
	case "depth", "deepen-since", "deepen-not":
		// Git itself asks for depth 0, which is no limit, before it fetches the tags that it follows.
		if value != "0" {
			h.warnIgnored(name)
		}
		return "unsupported"
	case "filter":
		h.filtered = true
		return "unsupported"
	default:
		return "unsupported"
	}
	return "ok"
}

func (h *gitHelper) warnIgnored(option string) {
	h.errOut.line("%s a vault gives whole histories, so %s is ignored.", yellow.of("Warning:"), option)
}

func (h *gitHelper) list(forPush bool) error {
	if err := h.openRemote(); err != nil {
		return err
	}
	listing, err := h.remote.List(h.ctx, gitremote.ListOptions{ForPush: forPush})
	if err != nil {
		return err
	}
	if len(listing.Refs) == 0 && !forPush && !h.Quiet {
		h.errOut.hint("Git has pushed nothing to this vault. An Oxygen repository in it is for `oxy clone`.")
		h.errOut.flush()
	}
	if listing.Format != "" {
		h.out.raw(":object-format " + listing.Format + "\n")
	}
	// To a push, HEAD would look like a ref that --mirror should delete.
	if listing.Head != "" && !forPush {
		h.out.raw("@" + listing.Head + " HEAD\n")
	}
	for _, ref := range listing.Refs {
		h.out.raw(ref.ID + " " + ref.Name + "\n")
	}
	h.out.raw("\n")
	return nil
}

func (h *gitHelper) fetch(ids []string) error {
	if err := h.openRemote(); err != nil {
		return err
	}
	// Git repeats a clone's filter in every later fetch.
	if h.filtered && h.cloning {
		h.warnIgnored("filter")
	}
	h.interrupt() // so that Ctrl-C leaves no .keep file
	result, err := h.remote.Fetch(h.ctx, ids, gitremote.FetchOptions{})
	if h.endProgress(); err == nil && h.cloning {
		err = h.pinURL()
	}
	if err != nil {
		return err
	}
	// Git takes one lock, and with it spares a clone a second check.
	if h.checks && result.Keep != "" && !strings.Contains(result.Keep, "\n") {
		h.out.raw("lock " + result.Keep + "\n")
	}
	if h.checks {
		h.out.raw("connectivity-ok\n")
	}
	h.checks = false
	h.out.raw("\n")
	return nil
}

func (h *gitHelper) pushRefs(specs []string) error {
	if err := h.openRemote(); err != nil {
		return err
	}
	var updates []gitremote.Update
	for _, spec := range specs {
		spec, force := strings.CutPrefix(spec, "+")
		// A source, such as ":/text", may have colons too.
		at := strings.LastIndexByte(spec, ':')
		if at < 0 {
			return fmt.Errorf("git sent the malformed refspec %.80q", spec)
		}
		name := spec[at+1:]
		updates = append(updates, gitremote.Update{Name: name, Source: spec[:at], Force: force || h.force, Lease: h.leases[name]})
	}
	result, err := h.remote.Push(h.ctx, updates, h.push)
	if h.endProgress(); result.Created {
		h.announce()
	}
	if err != nil {
		return err
	}
	for _, u := range updates {
		if refusal := result.Refused[u.Name]; refusal != "" {
			h.out.raw("error " + u.Name + " " + string(refusal) + "\n")
		} else {
			h.out.raw("ok " + u.Name + "\n")
		}
	}
	h.out.raw("\n")
	return nil
}
