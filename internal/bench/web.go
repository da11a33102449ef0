package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/internal/web"
	"github.com/oxygen-vcs/oxy/oxygen"
)

const (
	pageLimit = 100 * time.Millisecond
	// A busy history has a landing for every landingSize changes, and a live session for every sessionShare.
	landingSize, sessionShare = 50, 100
	// samples is how many changes, spread over a history, stand for all of them.
	samples = 20
)

func (b *bench) busyPages() []result {
	c := b.busy(b.manyChanges)
	return b.pages(c, fmt.Sprintf("%d signed changes", b.manyChanges), b.source.typical[0], "/proposals/1")
}

func (b *bench) importedPages() []result {
	h := b.gitHistory()
	h.oxy.run("gc")
	return b.pages(h.oxy, fmt.Sprintf("%s imported, after `gc`", h), h.blamed())
}

// busy returns a history that agents have landed bit by bit, every other bit folded, with many live sessions and a proposal.
func (b *bench) busy(changes int) *checkout {
	return b.fixture("busy", changes, func(c *checkout) {
		b.newCheckout(b.cli, c.dir)
		repo, inMemory := b.open(c.dir), oxygen.AgentOptions{InMemory: true}
		agents := min(b.agents, len(b.source.typical), changes)
		files := b.source.typical[:len(b.source.typical)-len(b.source.typical)%agents]
		for done := 0; done < changes; done += agents * landingSize {
			sessions := b.startSessions(repo, "agent", min(agents, changes-done), inMemory)
			together(len(sessions), func(agent int) {
				for n := done + agent; n < min(done+agents*landingSize, changes); n += agents {
					b.commitAs(sessions[agent], edit{files[n%len(files)], n})
				}
			})
			for i, s := range sessions {
				options := oxygen.LandOptions{}
				if i%2 == 1 {
					options = oxygen.LandOptions{Fold: true, Message: "The work of " + s.Name()}
				}
				expect(must(repo.Land(b.ctx, s.Name(), options)).Landed, "%s did not land", s.Name())
				must(repo.DropAgent(b.ctx, s.Name(), oxygen.DropAgentOptions{}))
			}
		}
		proposer := must(repo.StartAgent(b.ctx, "proposer", inMemory))
		for n := range min(landingSize, len(files)) {
			b.commitAs(proposer, edit{files[n], changes + n})
		}
		check(os.RemoveAll(c.dir + "-vault"))
		must(repo.InitVault(b.ctx, c.dir+"-vault", oxygen.InitVaultOptions{}))
		must(repo.Push(b.ctx, oxygen.PushOptions{}))
		must(repo.Proposals(oxygen.ProposalsOptions{}).Open(b.ctx, proposer.Name(), oxygen.ProposalOptions{Message: "Edit some files"}))
		live := b.startSessions(repo, "live", max(changes/sessionShare, 2), inMemory)
		together(len(live), func(i int) {
			for n := range 3 {
				b.commitAs(live[i], edit{files[(i+n)%len(files)], 2*changes + 3*i + n})
			}
		})
		// The owner's edits bring some of them into conflict.
		for _, path := range files[:min(landingSize, len(files))/2] {
			check(os.Remove(filepath.Join(c.dir, path)))
		}
		must(repo.Commit(b.ctx, oxygen.CommitOptions{Message: "Remove some files", Paths: files[:min(landingSize, len(files))/2]}))
		must(repo.Revert(b.ctx, "latest(@)", oxygen.RevertOptions{}))
	})
}

// pages requests every page. A row with several addresses gives the slowest.
func (b *bench) pages(c *checkout, history, path string, more ...string) (results []result) {
	repo := b.open(c.dir)
	site, file := web.New(repo, web.Options{}), "path="+url.QueryEscape(path)
	all := must(repo.Select(b.ctx, "@", oxygen.SelectOptions{})).Changes
	each := func(prefix string) (addresses []string) {
		for i := range samples {
			addresses = append(addresses, prefix+string(all[i*len(all)/samples]))
		}
		return slices.Compact(addresses)
	}
	add := func(name string, addresses ...string) {
		var contenders []contender
		for _, address := range addresses {
			contenders = append(contenders, contender{once: func() time.Duration {
				w := httptest.NewRecorder()
				elapsed := b.timed(func() { site.ServeHTTP(w, httptest.NewRequestWithContext(b.ctx, http.MethodGet, address, nil)) })
				expect(w.Code == http.StatusOK, "%s: %d %s", address, w.Code, w.Body)
				return elapsed
			}})
		}
		var slowest time.Duration
		for _, t := range b.race(b.slowReps, contenders...) {
			slowest = max(slowest, t.elapsed)
		}
		results = append(results, under(name+", with "+history, slowest, pageLimit, duration))
	}
	add("Log", "/")
	add("Log, further back", each("/?after=")...)
	add("Log of a file", "/?"+file)
	add("Log of a revset", "/?q=agents()", "/?q=~@", "/?q=conflicts()")
	add("Change", each("/change/")...)
	add("Files", "/files", "/files?"+file)
	add("Files at a change", each("/files?at=")...)
	add("Blame", "/files?view=blame&"+file)
	add("Fleet", "/fleet")
	add("Conflicts", "/conflicts")
	add("Proposals", append(more, "/proposals")...)
	add("Trust: people, policy and remote", "/trust", "/trust/policy", "/trust/remote")
	add("Trust: agents' changes", "/trust/changes")
	add("Trust: moves", "/trust/moves")
	add("Trust: starting to verify the moves", "/trust/moves?verify=all")
	// That goes on in the background, and must not slow the next row.
	for address := "/trust/moves?verify=all"; address != ""; {
		w := httptest.NewRecorder()
		site.ServeHTTP(w, httptest.NewRequestWithContext(b.ctx, http.MethodGet, address, nil))
		_, address, _ = strings.Cut(w.Header().Get("Refresh"), "url=")
	}
	return results
}
