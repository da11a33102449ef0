package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	module     = "github.com/oxygen-vcs/oxy"
	cliPackage = module + "/internal/cli"
)

// source reads the program. Types come from the compiler's export data, and
// comments and function bodies from the files of the few packages that are asked for.
type source struct {
	files    *token.FileSet
	importer types.Importer
	packages map[string]*sourcePackage
}

type sourcePackage struct {
	ImportPath, Dir, Export string
	GoFiles                 []string

	syntax    []*ast.File
	comments  map[place]string
	types     *types.Package
	info      *types.Info
	functions map[types.Object]*ast.FuncDecl
}

// A place is where a name is declared. Export data has no columns.
type place struct {
	file, name string
	line       int
}

func loadSource() (*source, error) {
	list := exec.Command("go", "list", "-export", "-deps", "-json=ImportPath,Dir,Export,GoFiles", cliPackage)
	list.Stderr = os.Stderr
	listing, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	s := &source{files: token.NewFileSet(), packages: map[string]*sourcePackage{}}
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		p := new(sourcePackage)
		if err := decoder.Decode(p); err != nil {
			return nil, err
		}
		s.packages[p.ImportPath] = p
	}
	s.importer = importer.ForCompiler(s.files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(s.packages[path].Export)
	})
	return s, nil
}

func (s *source) placeOf(name string, at token.Pos) place {
	position := s.files.Position(at)
	return place{filepath.Base(position.Filename), name, position.Line}
}

func (s *source) parsed(path string) (*sourcePackage, error) {
	p := s.packages[path]
	if p.syntax != nil {
		return p, nil
	}
	p.comments = map[place]string{}
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(s.files, filepath.Join(p.Dir, name), nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		p.syntax = append(p.syntax, file)
		for node := range ast.Preorder(file) {
			if field, ok := node.(*ast.Field); ok && len(field.Names) > 0 {
				p.comments[s.placeOf(field.Names[0].Name, field.Pos())] = field.Doc.Text() + field.Comment.Text()
			}
		}
	}
	return p, nil
}

func (s *source) comment(field *types.Var) (string, error) {
	p, err := s.parsed(field.Pkg().Path())
	if err != nil {
		return "", err
	}
	return p.comments[s.placeOf(field.Name(), field.Pos())], nil
}

func (s *source) checked(path string) (*sourcePackage, error) {
	p, err := s.parsed(path)
	if err != nil || p.types != nil {
		return p, err
	}
	p.info = &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Instances: map[*ast.Ident]types.Instance{},
		Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
	}
	p.types, err = (&types.Config{Importer: s.importer}).Check(path, s.files, p.syntax, p.info)
	p.functions = map[types.Object]*ast.FuncDecl{}
	for _, file := range p.syntax {
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok {
				p.functions[p.info.Defs[function.Name]] = function
			}
		}
	}
	return p, err
}

// method finds one of a type of this package, or returns nil.
func (p *sourcePackage) method(typeName, name string) *ast.FuncDecl {
	method, _, _ := types.LookupFieldOrMethod(p.types.Scope().Lookup(typeName).Type(), true, p.types, name)
	return p.functions[method]
}

// reported returns the types with which a command's run method reaches report,
// by itself or through other functions of its package.
func (p *sourcePackage) reported(command string) (results []types.Type) {
	report := p.types.Scope().Lookup("report")
	seen := map[string]bool{}
	var walk func(function *ast.FuncDecl, arguments []types.Type)
	walk = func(function *ast.FuncDecl, arguments []types.Type) {
		for node := range ast.Preorder(function.Body) {
			name, _ := node.(*ast.Ident)
			callee, ok := p.info.Uses[name].(*types.Func)
			if !ok || p.functions[callee] == nil {
				continue
			}
			var passed []types.Type
			for argument := range p.info.Instances[name].TypeArgs.Types() {
				if parameter, ok := argument.(*types.TypeParam); ok {
					argument = arguments[parameter.Index()]
				}
				passed = append(passed, argument)
			}
			if call := fmt.Sprint(callee, passed); !seen[call] {
				if seen[call] = true; callee == report {
					results = append(results, passed[0])
				} else {
					walk(p.functions[callee], passed)
				}
			}
		}
	}
	walk(p.method(command, "run"), nil)
	return results
}

// marshalledAs returns the struct that a type's MarshalJSON encodes in its place.
func (s *source) marshalledAs(name *types.TypeName) (*types.Struct, error) {
	p, err := s.checked(name.Pkg().Path())
	if err != nil {
		return nil, err
	}
	if method := p.method(name.Name(), "MarshalJSON"); method != nil {
		for node := range ast.Preorder(method.Body) {
			if literal, ok := node.(*ast.CompositeLit); ok {
				if fields, ok := p.info.TypeOf(literal).Underlying().(*types.Struct); ok {
					return fields, nil
				}
			}
		}
	}
	return nil, fmt.Errorf("cannot tell what MarshalJSON of %s writes: add it to scalars", name.Type())
}
