// Package relay carries a hub client's requests to another process, which has
// the HTTP that would slow every start of this one. Keys and verification stay here.
package relay

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
)

// A frame is a request, or the answer that has its number.
type frame struct {
	Version uint   `cbor:"0,keyasint"`
	Number  uint64 `cbor:"1,keyasint"`
	URL     string `cbor:"2,keyasint,omitempty"`
	Token   string `cbor:"3,keyasint,omitempty"`
	Body    []byte `cbor:"4,keyasint,omitempty"`
	Error   []byte `cbor:"5,keyasint,omitempty"`
	// Kind is the error's place in kinds, counting from 1.
	Kind uint `cbor:"6,keyasint,omitempty"`
}

// kinds are those of a transport's errors.
func kinds() []error {
	return []error{conn.ErrUnavailable, conn.ErrUnreachable, conn.ErrNotHub, conn.ErrInvalid}
}

type sender struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *sender) send(f frame) error {
	f.Version = wire.Version
	data := codec.Encode(&f)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := binary.Write(s.w, binary.BigEndian, uint32(len(data))); err != nil {
		return err
	}
	_, err := s.w.Write(data)
	return err
}

func receive(r io.Reader) (f frame, _ error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return f, err
	} else if size > wire.MaxResponse+wire.Overhead {
		return f, codec.ErrMalformed
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return f, err
	}
	if err := codec.CheckVersion("the other program's message", data, wire.Version); err != nil {
		return f, err
	}
	return f, codec.Decode(data, &f)
}

// Serve answers requests, several at once, until there are no more.
func Serve(ctx context.Context, requests io.Reader, answers io.Writer, transport conn.Transport) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out := &sender{w: answers}
	for {
		request, err := receive(requests)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		go func() {
			body, err := transport(ctx, request.URL, request.Token, request.Body)
			answer := frame{Number: request.Number, Body: body}
			if err != nil {
				answer.Error = []byte(err.Error())
				answer.Kind = uint(1 + slices.IndexFunc(kinds(), func(kind error) bool { return errors.Is(err, kind) }))
			}
			_ = out.send(answer) // if the other end is gone, so are its requests
		}()
	}
}

type client struct {
	sender
	ended   chan struct{}
	failure error // set before ended is closed

	numbers sync.Mutex
	last    uint64
	waiting map[uint64]chan frame
}

// Dial returns a transport whose other end is [Serve].
func Dial(requests io.Writer, answers io.Reader) conn.Transport {
	c := &client{sender: sender{w: requests}, ended: make(chan struct{}), waiting: map[uint64]chan frame{}}
	go c.listen(answers)
	return c.post
}

func (c *client) listen(answers io.Reader) {
	defer close(c.ended)
	for {
		answer, err := receive(answers)
		if err != nil {
			c.failure = fmt.Errorf("oxy-hub, which carries requests to hubs, has ended: %w", err)
			return
		}
		c.numbers.Lock()
		if waiter := c.waiting[answer.Number]; waiter != nil {
			waiter <- answer
			delete(c.waiting, answer.Number)
		}
		c.numbers.Unlock()
	}
}

func (c *client) post(ctx context.Context, url, token string, body []byte) ([]byte, error) {
	answered := make(chan frame, 1)
	c.numbers.Lock()
	c.last++
	number := c.last
	c.waiting[number] = answered
	c.numbers.Unlock()
	_ = c.send(frame{Number: number, URL: url, Token: token, Body: body}) // a failure ends the answers too
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-c.ended:
		return nil, c.failure
	case answer := <-answered:
		if kinds := kinds(); answer.Kind > 0 && answer.Kind <= uint(len(kinds)) {
			return nil, errkind.New(kinds[answer.Kind-1], "%s", answer.Error)
		} else if answer.Error != nil {
			return nil, errors.New(string(answer.Error))
		}
		return answer.Body, nil
	}
}
