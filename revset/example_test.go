package revset_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/revset"
)

// fork is a whole [revset.View]: changes 1 and 2 depend on 0, and 3 on 2.
type fork struct{}

func (fork) Visible(context.Context) (*bitset.BitSet, error) { return bitset.New(4).SetAll(), nil }

func (fork) Refs(context.Context) ([]revset.Ref, error) {
	return []revset.Ref{{Name: "main"}, {Name: "topic"}}, nil
}

func (fork) Resolve(_ context.Context, ref revset.Ref) (*bitset.BitSet, error) {
	switch ref {
	case revset.Ref{Name: "main"}:
		return bitset.New(4).Set(0).Set(1), nil
	case revset.Ref{Name: "topic"}:
		return bitset.New(4).Set(0).Set(2).Set(3), nil
	}
	return nil, revset.ErrNotFound
}

func (fork) Find(context.Context, string) ([]uint32, error) { return nil, nil }

func (fork) Graph(context.Context) (func(uint32) []uint32, error) {
	dependencies := [][]uint32{1: {0}, 2: {0}, 3: {2}}
	return func(change uint32) []uint32 { return dependencies[change] }, nil
}

func Example() {
	opts := revset.Options{Aliases: map[string]string{"unmerged(x)": "main..x"}}
	for _, text := range []string{"unmerged(topic)", "heads(all())", "fork_point(main | topic)"} {
		expression, err := revset.Parse(text)
		if err != nil {
			log.Fatal(err)
		}
		changes, err := expression.Evaluate(context.Background(), fork{}, opts)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(expression, "=", changes)
	}
	// Output:
	// unmerged(topic) = {2,3}
	// heads(all()) = {1,3}
	// fork_point(main | topic) = {0}
}

func ExampleError() {
	expression, _ := revset.Parse("main..tpoic")
	_, err := expression.Evaluate(context.Background(), fork{}, revset.Options{})
	if mistake, ok := errors.AsType[*revset.Error](err); ok {
		fmt.Println(mistake)
		fmt.Println(mistake.Caret())
	}
	// Output:
	// revset, column 7: no bookmark, tag, agent or change "tpoic"; did you mean topic?
	// main..tpoic
	//       ^
}

func ExampleQuote() {
	fmt.Println("main.." + revset.Quote("odd name-"))
	// Output: main.."odd name-"
}
