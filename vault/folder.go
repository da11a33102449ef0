package vault

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	tempDir    = "tmp"
	tempPrefix = "oxy-"
	tempLife   = 24 * time.Hour
	// boxedFile is the content of a name that had to be made as a directory.
	boxedFile = "data"
)

// A folder reads and writes whole files in a directory that others control. No
// name leads out of it, and no file makes it wait.
type folder struct {
	*os.Root
	link func(oldname, newname string) error
}

func openFolder(dir string) (folder, error) {
	if dir == "" {
		return folder{}, because(ErrInvalid, "the directory's path is empty")
	}
	// The final dot makes a FIFO fail to open, rather than block.
	root, err := os.OpenRoot(dir + string(filepath.Separator) + ".")
	if err != nil {
		return folder{}, err
	}
	return folder{root, root.Link}, nil
}

func (f folder) open(name string) (*os.File, error) {
	return f.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// explain names as tampering a failure that something other than a plain file
// or directory on the path has caused.
func (f folder) explain(name string, err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for part := name; part != "."; part = path.Dir(part) {
		if info, statErr := f.Lstat(part); statErr == nil && !info.IsDir() && (part != name || !info.Mode().IsRegular()) {
			return because(ErrTampered, "%s is not what a vault keeps there", part)
		}
	}
	return err
}

func (f folder) has(name string) (bool, error) {
	_, err := f.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, f.explain(name, err)
}

func (f folder) read(name string, limit int64) ([]byte, error) {
	file, err := f.open(name)
	if err != nil {
		return nil, f.explain(name, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() && path.Base(name) != boxedFile {
		data, err := f.read(path.Join(name, boxedFile), limit)
		if errors.Is(err, fs.ErrNotExist) {
			err = because(ErrTampered, "%s is a directory without its file", name)
		}
		return data, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, because(ErrTampered, "%s is not a plain file of at most %d bytes", name, limit)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

// list returns the plain files of a directory, which need not exist.
func (f folder) list(name string) ([]fs.FileInfo, error) {
	dir, err := f.open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, f.explain(name, err)
	}
	defer dir.Close()
	files, err := dir.Readdir(0)
	return slices.DeleteFunc(files, func(file fs.FileInfo) bool { return !file.Mode().IsRegular() }), err
}

// numbers returns, in order, the names in a directory that are numbers. It need not exist.
func (f folder) numbers(name string) (numbers []uint64, _ error) {
	dir, err := f.open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, f.explain(name, err)
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if n, err := strconv.ParseUint(name, 10, 63); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// create gives data a name, unless that is taken. The caller syncs its directory.
func (f folder) create(name string, data []byte) error {
	temp, err := f.stage(name, data)
	if err != nil {
		return err
	}
	defer f.discard(temp)
	if err := f.link(temp, name); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// Without hard links, a directory takes the name: renaming one replaces
	// neither a file nor a directory that has files.
	box := tempName()
	defer f.discard(box)
	if err := f.makeDir(box); err != nil {
		return err
	}
	if err := f.Rename(temp, path.Join(box, boxedFile)); err != nil {
		return err
	}
	if err := f.sync(box); err != nil {
		return err
	}
	return f.Rename(box, name)
}

// replace gives data a name, durably.
func (f folder) replace(name string, data []byte) error {
	temp, err := f.stage(name, data)
	if err != nil {
		return err
	}
	if err := f.Rename(temp, name); err != nil {
		f.discard(temp)
		return err
	}
	return f.sync(path.Dir(name))
}

func tempName() string { return path.Join(tempDir, tempPrefix+rand.Text()) }

// stage writes and syncs a temporary file, and makes the directory for name.
func (f folder) stage(name string, data []byte) (string, error) {
	if err := errors.Join(f.makeDir(tempDir), f.makeDir(path.Dir(name))); err != nil {
		return "", err
	}
	temp := tempName()
	file, err := f.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return "", f.explain(temp, err)
	}
	f.share(file, 0o666)
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		f.discard(temp)
		return "", err
	}
	return temp, nil
}

// discard leaves to sweep what it cannot remove.
func (f folder) discard(temp string) { _ = f.RemoveAll(temp) }

func (f folder) makeDir(dir string) error {
	if found, err := f.has(dir); found || err != nil {
		return err
	}
	if err := f.makeDir(path.Dir(dir)); err != nil {
		return err
	}
	if err := f.Mkdir(dir, fs.ModePerm); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if made, err := f.open(dir); err == nil {
		f.share(made, fs.ModePerm|fs.ModeSetgid)
		made.Close()
	}
	return f.sync(path.Dir(dir))
}

// share overrides the umask with the folder's own permissions, on file systems
// that have any.
func (f folder) share(file *os.File, mask fs.FileMode) {
	if info, err := f.Stat("."); err == nil {
		_ = file.Chmod(info.Mode() & mask)
	}
}

func (f folder) sync(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a directory
	}
	file, err := f.open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	// Nor can some network file systems, whose servers do it unasked.
	if err := file.Sync(); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}

func (f folder) refresh(dir string) {
	if file, err := f.open(dir); err == nil {
		file.Close()
	}
}

// sweep removes old temporary files, which crashes leave.
func (f folder) sweep() {
	dir, err := f.open(tempDir)
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(eventsPerShard)
	for _, name := range names {
		temp := path.Join(tempDir, name)
		if info, err := f.Lstat(temp); err == nil && strings.HasPrefix(name, tempPrefix) && time.Since(info.ModTime()) > tempLife {
			f.discard(temp)
		}
	}
}
