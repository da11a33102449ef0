package faults

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A fault is what goes wrong.
type fault string

const (
	noFault    fault = ""
	crash      fault = "crash"
	timedKill  fault = "kill -9"
	failedSync fault = "failed sync"
	fullDisk   fault = "full disk"
	// A power loss is a crash that also takes what was not synced.
	losesAll  fault = "power loss"
	losesData fault = "power loss that spares names"
	losesSome fault = "power loss that spares some blocks"
)

func (f fault) isPowerLoss() bool { return f == losesAll || f == losesData || f == losesSome }

// A plan has a fault strike at one call, counted from 0, or at a time.
type plan struct {
	fault
	at    int
	after time.Duration
	// forgets names the files whose syncs do nothing, to show that a test would notice.
	forgets string
}

// A call is one that changes or syncs something on the disk.
type call struct {
	effect
	path string
}

// A run is one command under a plan.
type run struct {
	plan
	disk  *disk
	calls []call
	// struck is the call that met the fault, if any did.
	struck *call
	output string
	exit   int // -1 if it was killed
	took   time.Duration

	listener int
}

var errNoSeccomp = errors.New("this system cannot trace a child with seccomp")

// trace runs a command, and returns when all that it has started have ended.
func trace(cmd *exec.Cmd, d *disk, p plan) (*run, error) {
	r := &run{plan: p, disk: d}
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	listening, started, ended := make(chan error), make(chan error, 1), make(chan struct{})
	onDoomedThread(func() {
		var err error
		r.listener, err = installFilter(p.fault != timedKill)
		if listening <- err; err == nil {
			started <- cmd.Start()
		}
	})
	if err := <-listening; err != nil {
		return nil, fmt.Errorf("%w: %w", errNoSeccomp, err)
	}
	defer unix.Close(r.listener)
	served, process := make(chan struct{}), make(chan *os.Process, 1)
	go func() {
		defer close(served)
		r.serve(process, ended)
	}()
	err, began := <-started, time.Now()
	if process <- cmd.Process; err == nil {
		if p.fault == timedKill {
			defer time.AfterFunc(p.after, func() { _ = cmd.Process.Kill() }).Stop()
		}
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Signal(unix.SIGQUIT) }).Stop()
		_ = cmd.Wait() // the exit code says it
	}
	took := time.Since(began)
	close(ended)
	<-served
	r.output, r.exit, r.took = output.String(), cmd.ProcessState.ExitCode(), took
	return r, err
}

// onDoomedThread starts fn on a thread that ends with it, so that only fn's children inherit its filter.
func onDoomedThread(fn func()) {
	locked := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() { // the first thread never ends
			onDoomedThread(fn)
			runtime.UnlockOSThread()
			close(locked)
			return
		}
		close(locked)
		fn()
	}()
	<-locked
}

// installFilter has this thread's calls wait for an answer from the descriptor that it returns.
func installFilter(watch bool) (int, error) {
	program := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for number := range signatures {
		if watch {
			program = append(program,
				unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(number), Jf: 1},
				unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
		}
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	// Without the second flag, a signal would have a call start over, and count twice.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

func ioctl[T any](fd int, request uintptr, argument *T) bool {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument)))
	return errno == 0 // otherwise the caller has been killed
}

// A response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

var proceed = response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}

func refuse(errno unix.Errno) response { return response{errno: -int32(errno)} }

func (r *run) serve(process <-chan *os.Process, ended <-chan struct{}) {
	for {
		// An orphan that nobody reaps can keep the filter in use, so silence ends the wait too.
		const silence = 5000 // milliseconds
		fds := []unix.PollFd{{Fd: int32(r.listener), Events: unix.POLLIN}}
		ready, err := unix.Poll(fds, silence)
		if err == nil && ready == 0 {
			select {
			case <-ended:
				return
			default:
			}
		}
		if fds[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var n notification
		if fds[0].Revents&unix.POLLIN != 0 && ioctl(r.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &n) {
			answer := r.answer(&n, process)
			answer.id = n.id
			ioctl(r.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &answer)
		}
	}
}

func (r *run) answer(n *notification, process <-chan *os.Process) response {
	var c call
	c.effect, c.path = n.decode()
	if c.path == "/proc/sys/kernel/random/boot_id" {
		return r.earlierBoot(n)
	}
	if c.effect == opens || !strings.HasPrefix(c.path+"/", r.disk.root+"/") {
		return proceed
	}
	due := r.struck == nil && len(r.calls) >= r.at
	r.calls = append(r.calls, c)
	switch {
	case r.fault == fullDisk && c.needsSpace() && (due || r.struck != nil):
		if due {
			if r.struck = &c; c.effect == writes {
				if written := n.writeHalf(); written > 0 {
					return response{value: int64(written)}
				}
			}
		}
		return refuse(unix.ENOSPC)
	case r.fault == failedSync && c.isSync() && due:
		r.struck = &c
		return refuse(unix.EIO)
	case (r.fault == crash || r.isPowerLoss()) && due:
		// Only oxy is killed. A git that it has started goes on, as it would.
		r.struck = &c
		_ = (<-process).Kill()
	case !c.isSync():
	case r.forgets != "" && strings.Contains(c.path, r.forgets):
		return response{}
	case c.effect == syncsAll:
		r.disk.syncAll(r.disk.root)
		return response{}
	default:
		r.disk.sync(n.descriptor(0))
		return response{}
	}
	return proceed
}

// earlierBoot answers with another boot's ID, so that whatever follows the run finds the machine restarted.
func (r *run) earlierBoot(n *notification) response {
	fd, err := unix.MemfdCreate("boot", unix.MFD_CLOEXEC)
	if err != nil {
		return refuse(unix.EIO)
	}
	defer unix.Close(fd)
	_, _ = unix.Pwrite(fd, []byte("00000000-0000-4000-8000-000000000000\n"), 0)
	add := struct { // seccomp_notif_addfd
		id                          uint64
		flags, source, _, openFlags uint32
	}{id: n.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, source: uint32(fd), openFlags: unix.O_CLOEXEC}
	ioctl(r.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &add)
	return refuse(unix.EIO) // too late, if that has answered
}
