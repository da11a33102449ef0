package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// starting is held while a confined thread exists.
var starting sync.Mutex

// Start starts a program in the domain. Go runs no code between fork and exec,
// so a thread confines itself, starts the program and ends.
func (d *Domain) Start(cmd *exec.Cmd) error {
	starting.Lock()
	defer starting.Unlock()
	// Landlock lets the program trace that thread, and so reach all of our memory, until it has ended.
	if dumpable, _ := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0); dumpable == 1 {
		if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
			return fmt.Errorf("%w: %w", ErrUnavailable, os.NewSyscallError("prctl", err))
		}
		defer unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0) //nolint:errcheck // it has just worked
	}
	return onDoomedThread(func() error {
		if err := d.enter(); err != nil {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		return cmd.Start()
	})
}

// onDoomedThread runs fn on a thread, and returns once that thread is gone.
func onDoomedThread(fn func() error) (err error) {
	thread := make(chan int)
	go func() {
		runtime.LockOSThread()
		if id := unix.Gettid(); id != os.Getpid() {
			err = fn()
			thread <- id
			return // still locked, which ends the thread
		}
		// The first thread never ends. While it is held here, the next goroutine gets another.
		defer runtime.UnlockOSThread()
		err = onDoomedThread(fn)
		close(thread)
	}()
	for id := <-thread; id != 0 && unix.Tgkill(os.Getpid(), id, 0) == nil; {
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(20*time.Microsecond))), nil) // time.Sleep would take a millisecond
	}
	return err
}

// enter confines the calling thread for good.
func (d *Domain) enter() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if err := dropCapabilities(); err != nil {
		return os.NewSyscallError("capset", err)
	}
	if err := forbidTyping(); err != nil {
		return os.NewSyscallError("seccomp", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(d.ruleset), 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

// dropCapabilities leaves root what it takes to work on files. With the others
// it could read any process's memory, or change the kernel.
func dropCapabilities() error {
	const kept = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID | 1<<unix.CAP_NET_BIND_SERVICE
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets = [2]unix.CapUserData{{Effective: sets[0].Effective & kept, Permitted: sets[0].Permitted & kept}}
	return unix.Capset(&header, &sets[0])
}

// forbidTyping refuses the ioctls that put text into a terminal's input, where
// the owner's shell would run it. Landlock leaves inherited terminals alone.
func forbidTyping() error {
	const (
		load, equal, finish = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
		// A 64-bit kernel also runs 32-bit programs, which number their calls differently.
		ioctl32, ioctlX32 = 54, 1<<30 | 514
		secondArgument    = 24
	)
	lowHalf := uint32(4 * binary.NativeEndian.Uint16([]byte{0, 1}) & 4)
	filter := []unix.SockFilter{
		{Code: load},
		{Code: equal, K: unix.SYS_IOCTL, Jt: 2},
		{Code: equal, K: ioctl32, Jt: 1},
		{Code: equal, K: ioctlX32, Jf: 3},
		{Code: load, K: secondArgument + lowHalf},
		{Code: equal, K: unix.TIOCSTI, Jt: 2},
		{Code: equal, K: unix.TIOCLINUX, Jt: 1},
		{Code: finish, K: unix.SECCOMP_RET_ALLOW},
		{Code: finish, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

// MaybeConfined is false, at the cost of one system call, for nearly all processes that are in no Domain.
func MaybeConfined() bool {
	set, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	return set == 1
}

// Detach keeps the terminal's signals and job control from a program that acts for another.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = &unix.SysProcAttr{Setsid: true} }

// EndGroupWith waits until a detached process ends, and kills the rest of its group. Call it
// before Wait: until the process is reaped, no other group can have its ID.
func EndGroupWith(p *os.Process) {
	for {
		err := unix.Waitid(unix.P_PID, p.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
		if err == nil {
			_ = unix.Kill(-p.Pid, unix.SIGKILL) // there may be nobody left
		}
		if !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
