//go:build !(linux && (amd64 || arm64))

package worktree

func (d dir) lstatTerminated(name terminated) (stat, error) { return d.lstat(name.String()) }
