package cli

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

// nextArgument takes an argument byte for byte. Kong's own decoders refuse a
// leading dash, split at commas and replace what is not UTF-8.
func nextArgument(ctx *kong.DecodeContext) (string, error) {
	token := ctx.Scan.Pop()
	if token.IsEOL() {
		return "", errors.New("a value must follow it")
	}
	text, _ := token.Value.(string)
	return text, nil
}

func decodeString(ctx *kong.DecodeContext, target reflect.Value) error {
	text, err := nextArgument(ctx)
	if err == nil && text == "" {
		// Most likely an unset variable, which must not stand for a default.
		return errors.New("it is empty")
	}
	target.SetString(text)
	return err
}

// decodeStrings takes one value for a flag, and all that follow for an argument.
func decodeStrings(ctx *kong.DecodeContext, target reflect.Value) error {
	for {
		text, err := nextArgument(ctx)
		target.Set(reflect.Append(target, reflect.ValueOf(text)))
		if err != nil || ctx.Value.Flag != nil || !ctx.Scan.Peek().IsValue() {
			return err
		}
	}
}

// A limit is the value of -n.
type limit struct {
	most int
	set  bool
}

func (l *limit) Decode(ctx *kong.DecodeContext) error {
	text, err := nextArgument(ctx)
	if err != nil {
		return err
	}
	if l.most, err = strconv.Atoi(text); err != nil || l.most < 0 {
		return fmt.Errorf("%q is not a count such as 20", text)
	}
	l.set = true
	return nil
}

// limited calls list with a limit as the library takes it, where 0 is none.
func limited[T any](l limit, list func(most int) ([]T, error)) ([]T, error) {
	if !l.set {
		return list(0)
	}
	items, err := list(max(1, l.most))
	return items[:min(len(items), l.most)], err
}

// messageFlag is the -m of every command that makes a change.
type messageFlag struct {
	Message []string `short:"m" sep:"none" placeholder:"MSG" help:"Describe the change. Each further -m is a paragraph."`
}

func (f messageFlag) message() string { return strings.Join(f.Message, "\n\n") }

func (f messageFlag) require() error {
	if strings.TrimSpace(f.message()) == "" {
		return errors.New(`describe the change with -m "MESSAGE"`)
	}
	return nil
}
