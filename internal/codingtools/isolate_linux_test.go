package codingtools

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

// outerNetwork is set to the network namespace that the tests have left.
const outerNetwork = "OXY_TEST_OUTER_NETWORK"

var errIsolating = errors.New("the tests have not left the machine's network")

func network() string {
	name, _ := os.Readlink("/proc/self/ns/net") // without one, needIsolation refuses
	return name
}

// runIsolated runs the tests again in a network namespace of their own.
func runIsolated(m *testing.M) int {
	if outer := os.Getenv(outerNetwork); outer != "" || network() == "" {
		if network() != outer && len(interfacesUp()) == 0 {
			errIsolating = fmt.Errorf("cannot bring up loopback in a network namespace: %w", restartWithLoopback())
		}
		return m.Run()
	}
	again := exec.Command("/proc/self/exe")
	again.Args, again.Env = os.Args, append(os.Environ(), outerNetwork+"="+network())
	again.Stdout, again.Stderr = os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
	if user, group := os.Geteuid(), os.Getegid(); user != 0 {
		again.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		again.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: user, HostID: user, Size: 1}}
		again.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: group, HostID: group, Size: 1}}
		again.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	if err := again.Start(); err != nil {
		errIsolating = fmt.Errorf("cannot make a network namespace: %w", err)
		return m.Run()
	}
	if again.Wait() != nil {
		return 1
	}
	return 0
}

// restartWithLoopback returns only if it fails. Restarting sheds the capability, which bubblewrap would refuse.
func restartWithLoopback() error {
	runtime.LockOSThread()
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	request, badName := unix.NewIfreq("lo")
	if err = errors.Join(err, badName); err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	err = errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
	if err != nil || len(interfacesUp()) == 0 {
		return cmp.Or(err, errors.New("it is not listed"))
	}
	return syscall.Exec("/proc/self/exe", os.Args, os.Environ())
}

func interfacesUp() (names []string) {
	interfaces, _ := net.Interfaces() // without loopback among them, needIsolation refuses
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			names = append(names, i.Name)
		}
	}
	return names
}

// needIsolation lets a test go on only where loopback is the whole network.
func needIsolation(t *testing.T) {
	t.Helper()
	outer := os.Getenv(outerNetwork)
	if outer == "" || network() == "" || network() == outer || !slices.Equal(interfacesUp(), []string{"lo"}) {
		testenv.Missing(t, errIsolating.Error())
	}
}
