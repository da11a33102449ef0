package formats

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var updateLayouts = flag.Bool("update-layouts", false, "write "+layoutsFile+" again")

const layoutsFile = "testdata/layouts.txt"

// TestNoRecordChangesUnnoticed covers the records that are private, or hold random bytes. Encoding
// is deterministic, so a record's keys, types and options fix its bytes.
func TestNoRecordChangesUnnoticed(t *testing.T) {
	const root = "../.."
	var lines []string
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		} else if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil {
			lines = append(lines, layoutsIn(file, filepath.ToSlash(filepath.Dir(path[len(root)+1:])))...)
		}
		return err
	}))
	slices.Sort(lines)
	found := strings.Join(slices.Compact(lines), "\n") + "\n"
	if *updateLayouts {
		require.NoError(t, os.WriteFile(layoutsFile, []byte(found), 0o666))
	}
	want, err := os.ReadFile(layoutsFile)
	require.NoError(t, err)
	require.Equal(t, string(want), found, "Unless this is only a new name, a version must rise: see docs/formats.md. Then run this test with -update-layouts.")
}

var domain = regexp.MustCompile(`^"oxy/[a-z/-]+/v\d+`)

func layoutsIn(file *ast.File, pkg string) (lines []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.BasicLit:
			if name := domain.FindString(node.Value); name != "" {
				lines = append(lines, "domain "+name[1:])
			}
		case *ast.TypeSpec:
			if record, ok := node.Type.(*ast.StructType); ok {
				if fields := layoutOf(record); fields != "" {
					lines = append(lines, fmt.Sprintf("record %s.%s: %s", pkg, node.Name, fields))
				}
			}
		}
		return true
	})
	return lines
}

// layoutOf is empty for a struct without a cbor tag.
func layoutOf(record *ast.StructType) string {
	var fields []string
	tagged := false
	for _, field := range record.Fields.List {
		tag := ""
		if field.Tag != nil {
			tags, _ := strconv.Unquote(field.Tag.Value) // the parser has checked it
			tag = reflect.StructTag(tags).Get("cbor")
		}
		if tagged = tagged || tag != ""; tag == "-" {
			continue
		}
		if tag != "" || len(field.Names) == 0 || field.Names[0].IsExported() {
			text := strings.TrimSpace(strings.Replace(tag, ",keyasint", "", 1) + " " + types.ExprString(field.Type))
			fields = append(fields, slices.Repeat([]string{text}, max(1, len(field.Names)))...)
		}
	}
	if !tagged {
		return ""
	}
	return strings.Join(fields, "; ")
}
