package worktree

import (
	"context"
	"runtime"
	"sync"
)

// maxWorkers is where more threads only contend in the kernel.
const maxWorkers = 16

func workerCount() int { return min(runtime.GOMAXPROCS(0), maxWorkers) }

// A pool runs tasks, which may add more, in the order they were added. It
// starts a goroutine only for a task that would otherwise wait.
type pool struct {
	mu      sync.Mutex
	changed sync.Cond
	ctx     context.Context // nil until run is called
	tasks   []func() error
	workers int // including the caller of run
	busy    int
	err     error
}

func (p *pool) add(task func() error) {
	p.mu.Lock()
	p.tasks = append(p.tasks, task)
	if p.ctx != nil {
		p.hire()
	}
	p.mu.Unlock()
	p.changed.Signal()
}

func (p *pool) hire() {
	for p.workers < p.busy+len(p.tasks) && p.workers < workerCount() {
		p.workers++
		go p.work()
	}
}

// run returns when no task is running and either none is left or one failed.
func (p *pool) run(ctx context.Context) error {
	p.mu.Lock()
	p.ctx, p.changed.L, p.workers = ctx, &p.mu, 1
	p.hire()
	p.mu.Unlock()
	p.work()
	return p.err
}

func (p *pool) work() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		switch {
		case len(p.tasks) > 0 && p.err == nil:
			p.runNext()
		case p.busy > 0:
			p.changed.Wait()
		default:
			p.changed.Broadcast()
			return
		}
	}
}

func (p *pool) runNext() {
	task := p.tasks[0]
	p.tasks = p.tasks[1:]
	p.busy++
	p.mu.Unlock()
	err := p.ctx.Err()
	if err == nil {
		err = task()
	}
	p.mu.Lock()
	p.busy--
	if p.err == nil {
		p.err = err
	}
}
