package sandbox

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A caller sends four bytes of length with four descriptors (the door and its
// streams), and then its arguments, each ending in a zero byte. The answer is
// a byte of exit status, and the text of any error. Package net is avoided
// because it would slow the start of every command.
const (
	descriptors = 4
	// maxRequest is more than Linux lets a program's arguments take.
	maxRequest = 8 << 20
	// maxCallers is how many requests run at once. More are refused.
	maxCallers = 256
	// patience is how long a caller may take over its request.
	patience = time.Minute
)

// A Relay takes requests from confined programs.
type Relay struct {
	listener *os.File
	door     os.FileInfo
	cancel   func()
	running  sync.WaitGroup
}

// Listen makes the [Door] and [Socket] in a directory. Callers wait until [Relay.Serve].
func Listen(dir string) (*Relay, error) {
	if err := os.WriteFile(Door(dir), nil, 0o600); err != nil {
		return nil, err
	}
	door, err := os.Stat(Door(dir))
	if err != nil {
		return nil, err
	}
	listener, err := openSocket(dir, unix.SOCK_NONBLOCK, func(fd int, address unix.Sockaddr) error {
		return cmp.Or(unix.Bind(fd, address), unix.Listen(fd, unix.SOMAXCONN))
	})
	return &Relay{listener: listener, door: door, cancel: func() {}}, err
}

// openSocket names the socket through its open directory, because an address holds only 107 bytes.
func openSocket(dir string, flags int, attach func(fd int, address unix.Sockaddr) error) (*os.File, error) {
	parent, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|flags, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	if err := attach(fd, &unix.SockaddrUnix{Name: Socket(fmt.Sprint("/proc/self/fd/", parent.Fd()))}); err != nil {
		_ = unix.Close(fd)
		return nil, &os.PathError{Op: "open socket", Path: Socket(dir), Err: err}
	}
	return os.NewFile(uintptr(fd), Socket(dir)), nil
}

// whenReadable calls try each time a socket may be ready, until it is.
func whenReadable(socket *os.File, try func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	waitErr := raw.Read(func(fd uintptr) bool {
		err = try(int(fd))
		return !errors.Is(err, unix.EAGAIN)
	})
	return cmp.Or(waitErr, err)
}

// Serve handles requests in the background, until Close.
func (r *Relay) Serve(handle Handler) {
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	callers := make(chan struct{}, maxCallers)
	r.running.Go(func() {
		for ctx.Err() == nil {
			var fd int
			if whenReadable(r.listener, func(listener int) (err error) {
				fd, _, err = unix.Accept4(listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
				return err
			}) != nil {
				time.Sleep(time.Millisecond) // closed, or out of descriptors for now
				continue
			}
			caller := os.NewFile(uintptr(fd), "caller")
			select {
			case callers <- struct{}{}:
				r.running.Go(func() {
					defer func() { <-callers }()
					r.answer(ctx, caller, handle)
				})
			default:
				reply(caller, 0, fmt.Errorf("%d commands are running already", maxCallers))
			}
		}
	})
}

// Close stops listening, cancels the requests that are running, and waits for them.
func (r *Relay) Close() {
	r.cancel()
	_ = r.listener.Close()
	r.running.Wait()
}

func (r *Relay) answer(ctx context.Context, caller *os.File, handle Handler) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_ = caller.SetReadDeadline(time.Now().Add(patience))
	stop := context.AfterFunc(ctx, func() { _ = caller.SetReadDeadline(time.Now()) })
	files, args, err := r.receive(caller)
	status := 0
	if stop(); err == nil {
		_ = caller.SetReadDeadline(time.Time{})
		go func() {
			_, _ = caller.Read(make([]byte, 1)) // it has no more to say, so this returns when it leaves
			cancel()
		}()
		status, err = handle(ctx, Request{args, [3]*os.File(files[1:])})
	}
	for _, file := range files {
		_ = file.Close()
	}
	reply(caller, status, err)
}

func reply(caller *os.File, status int, err error) {
	answer := []byte{byte(status)}
	if err != nil {
		answer = fmt.Appendf(answer, "%.1000s", err)
	}
	_, _ = caller.Write(answer) // it may have left
	_ = caller.Close()
}

// receive returns the files that it was sent, even with an error.
func (r *Relay) receive(caller *os.File) (files []*os.File, args []string, err error) {
	header, control := make([]byte, 4), make([]byte, unix.CmsgSpace(4*descriptors))
	var n, controlLength int
	if err := whenReadable(caller, func(fd int) (err error) {
		n, controlLength, _, _, err = unix.Recvmsg(fd, header, control, unix.MSG_CMSG_CLOEXEC)
		return err
	}); err != nil {
		return nil, nil, err
	}
	messages, _ := unix.ParseSocketControlMessage(control[:controlLength])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "stream"))
		}
	}
	length := binary.BigEndian.Uint32(header)
	if n != len(header) || len(files) != descriptors || length > maxRequest {
		return files, nil, errors.New("the request is malformed")
	}
	info, err := files[0].Stat()
	flags, flagsErr := unix.FcntlInt(files[0].Fd(), unix.F_GETFL, 0)
	if err != nil || flagsErr != nil || !os.SameFile(info, r.door) || flags&unix.O_ACCMODE != unix.O_WRONLY {
		return files, nil, errors.New("the caller belongs to another run")
	}
	text := make([]byte, length)
	_, err = io.ReadFull(caller, text)
	args = strings.Split(string(text), "\x00")
	return files, args[:len(args)-1], err
}

// Call has the relay in a directory run a request, and waits for its exit status.
func Call(dir string, request Request) (int, error) {
	door, err := os.OpenFile(Door(dir), os.O_WRONLY, 0)
	if err != nil {
		return 0, ErrNoRelay
	}
	defer door.Close()
	return call(dir, door, request)
}

func call(dir string, door *os.File, request Request) (int, error) {
	relay, err := openSocket(dir, 0, unix.Connect)
	if errors.Is(err, unix.ECONNREFUSED) {
		return 0, ErrNoRelay
	} else if err != nil {
		return 0, err
	}
	defer relay.Close()
	var text []byte
	for _, arg := range request.Args {
		text = append(append(text, arg...), 0)
	}
	rights := unix.UnixRights(int(door.Fd()), int(request.Streams[0].Fd()), int(request.Streams[1].Fd()), int(request.Streams[2].Fd()))
	if err = unix.Sendmsg(int(relay.Fd()), binary.BigEndian.AppendUint32(nil, uint32(len(text))), rights, nil, unix.MSG_NOSIGNAL); err == nil {
		_, err = relay.Write(text)
	}
	answer, readErr := io.ReadAll(relay) // a refusal says more than the broken pipe that it causes
	switch len(answer) {
	case 0:
		return 0, fmt.Errorf("it ended without an answer: %w", cmp.Or(err, readErr, io.EOF))
	case 1:
		return int(answer[0]), nil
	}
	return 0, errors.New(string(answer[1:]))
}
