package conflict_test

import (
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy/conflict"
)

func ExampleMerge3() {
	merged := conflict.Merge3(
		"host = a\nport = 80\n",
		"host = b\nport = 80\n",
		"host = a\nport = 443\n",
	)
	fmt.Println(merged.Clean())
	fmt.Print(merged)
	// Output:
	// true
	// host = b
	// port = 443
}

func ExampleMerge() {
	ancestor := conflict.Split("retries = 1\n")
	merged := conflict.Merge([][]string{
		{"retries = 1\n"},
		{"retries = 3\n"},
		{"retries = 5\n"},
		{"retries = 3\n"},
	}, func(int) conflict.Text { return ancestor })

	for _, side := range merged[0].Conflict.Sides {
		fmt.Printf("%v chose %q\n", side.Sources, side.Text)
	}
	// Output:
	// [1 3] chose "retries = 3\n"
	// [2] chose "retries = 5\n"
}

func ExampleStyle_Format() {
	merged := conflict.Merge3("[net]\nport = 80\n", "[net]\nport = 443\n", "[net]\nport = 8080\n")
	names := []string{"ours", "theirs"}

	lines, blocks := conflict.StyleFor(merged).Format(merged, func(c *conflict.Conflict, side int) string {
		return names[c.Sides[side].Sources[0]]
	})
	fmt.Print(strings.Join(lines, ""))
	fmt.Printf("conflict on lines %d to %d\n", blocks[0].Start+1, blocks[0].End)
	// Output:
	// [net]
	// <<<<<<< ours
	// port = 443
	// =======
	// port = 8080
	// >>>>>>> theirs
	// conflict on lines 2 to 6
}

func ExampleStyle_Marker() {
	style := conflict.Style{Width: 7, Newline: "\n"}
	fmt.Println(style.Marker("<<<<<<< ours\r\n") == conflict.Open)
	fmt.Println(style.Marker("==========\n") == conflict.NoMarker)
	// Output:
	// true
	// true
}
