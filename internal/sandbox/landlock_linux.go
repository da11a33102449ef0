package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Versions of Landlock's interface, by what each added.
const (
	abiTruncate = 3 // Linux 6.2. Before it, any file could be emptied.
	abiScopes   = 6 // signals and abstract sockets
	abiSockets  = 9 // sockets with a path
)

const (
	read      = unix.LANDLOCK_ACCESS_FS_READ_FILE
	connect   = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	overwrite = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	// onFile is all that a rule on anything but a directory may grant.
	onFile = read | connect | overwrite
	write  = onFile | unix.LANDLOCK_ACCESS_FS_REFER | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO
	makeDevice = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
)

// Available returns nil, or an [ErrUnavailable] that says why not.
func Available() error {
	_, err := version()
	return err
}

func version() (int, error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return int(abi), checkVersion(int(abi), errno)
}

func checkVersion(abi int, errno unix.Errno) error {
	switch {
	case errno == unix.EOPNOTSUPP:
		return fmt.Errorf("%w: Landlock is turned off (add it to the kernel's lsm= parameter)", ErrUnavailable)
	case errno != 0:
		return fmt.Errorf("%w: this kernel or container offers no Landlock (%w)", ErrUnavailable, errno)
	case abi < abiTruncate:
		return fmt.Errorf("%w: this kernel has Landlock ABI %d, and protecting files takes ABI %d (Linux 6.2)", ErrUnavailable, abi, abiTruncate)
	}
	return nil
}

// A Domain is a policy in the kernel's hands. Programs that are started in it
// cannot trace one another, or any process outside.
type Domain struct {
	ruleset int
	handled uint64
}

// New fixes a policy to the files as they are now.
func New(p Policy) (*Domain, error) {
	abi, err := version()
	if err == nil {
		err = p.Check()
	}
	if err != nil {
		return nil, err
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: write | makeDevice}
	if abi < abiSockets {
		attr.Handled_access_fs &^= connect
	}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	// An older kernel accepts the longer struct, since the fields that it lacks are zero.
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, os.NewSyscallError("landlock_create_ruleset", errno))
	}
	d := &Domain{int(fd), attr.Handled_access_fs}
	if err := d.fill(p); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Domain) fill(p Policy) error {
	unreadable, unwritable := p.unreadable(), p.unwritable()
	// Root could read keys from a disk's device, so devices are allowed one by one. /dev/shm has only files.
	errs := []error{d.allow("/", read, append(slices.Clone(unreadable), "/dev")), d.allow(Real("/dev/shm"), read, unreadable)}
	for _, path := range p.Readable {
		path = Real(path)
		errs = append(errs, d.allow(path, read, slices.DeleteFunc(slices.Clone(unreadable), func(hidden string) bool { return Within(hidden, path) })))
	}
	for _, path := range slices.Concat(p.Own, []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"}) {
		errs = append(errs, d.allow(Real(path), write, nil))
	}
	for _, path := range p.InPlace {
		errs = append(errs, d.allow(Real(path), overwrite, nil))
	}
	for _, path := range p.Shared {
		errs = append(errs, d.allow(Real(path), write, unwritable))
	}
	// The C library looks up hosts and users through these.
	for _, path := range []string{"/run/systemd/resolve", "/run/systemd/userdb", "/var/run/nscd", "/var/lib/sss/pipes/nss", "/run/avahi-daemon"} {
		errs = append(errs, d.allow(Real(path), connect, nil))
	}
	return errors.Join(errs...)
}

func (d *Domain) allow(root string, access uint64, except []string) error {
	for _, path := range carve(root, except) {
		// The path was real a moment ago. A link in it now is another program's attempt to steer the rule.
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EMFILE) {
			return fmt.Errorf("%w: %w", ErrUnavailable, os.NewSyscallError("openat2", err))
		} else if err != nil {
			continue
		}
		err = d.add(fd, access, path != root)
		if unix.Close(fd); err != nil {
			return &os.PathError{Op: "allow access to", Path: path, Err: err}
		}
	}
	return nil
}

// add grants access below an open file. A rule holds for each of a file's names,
// so one that is only a neighbour of protected paths must have no other.
func (d *Domain) add(fd int, access uint64, neighbour bool) error {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		return nil //nolint:nilerr // a dead mount, which nobody can use
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		if access &= onFile; neighbour && stat.Nlink > 1 {
			access &= read
		}
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access & d.handled, Parent_fd: int32(fd)}
	if rule.Allowed_access == 0 {
		return nil
	}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(d.ruleset), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 && errno != unix.EBADFD { // that is a file of the kernel's own, which needs no rule
		return errno
	}
	return nil
}

// AllowOutput lets programs open /dev/stdout or /dev/stderr when it leads to this stream.
func (d *Domain) AllowOutput(stream io.Writer) error {
	if file, ok := stream.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return d.add(int(file.Fd()), overwrite, false)
		}
	}
	return nil
}

// Close frees the domain. Programs that run in it stay confined.
func (d *Domain) Close() { _ = unix.Close(d.ruleset) }
