package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/constant"
	"go/types"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// scalars describes the types whose JSON does not follow from their definition.
var scalars = map[string]string{
	module + "/oxygen.ChangeID":   "change ID",
	module + "/oxygen.NullString": "string or null",
	module + "/oxygen.Path":       "path",
	module + "/identity.KeyID":    "key ID",
	module + "/identity.Time":     "time",
	"time.Time":                   "time",
}

// objects collects the JSON objects that results are made of.
type objects struct {
	code     *source
	types    map[string]string // by title
	sections map[string]string // by title
	err      error
}

func newObjects(code *source) *objects {
	return &objects{code: code, types: map[string]string{}, sections: map[string]string{}}
}

func (o *objects) fail(err error) { o.err = errors.Join(o.err, err) }

func (o *objects) page() (string, error) {
	text := generatedNote + "# JSON objects\n\n" +
		"[Commands](commands.md) says which object each command prints with `--json`, and\n" +
		"[the command line](cli.md#json) how IDs, times, paths and text that is not UTF-8 are written. A name with a package is also\n" +
		"the Go type that the library returns. A field marked ? is left out when it is empty.\n\n"
	for _, title := range slices.Sorted(maps.Keys(o.sections)) {
		text += o.sections[title]
	}
	return strings.TrimSuffix(text, "\n"), o.err
}

// describe says what a type is in JSON. It links to objects, which are on the given page.
func (o *objects) describe(t types.Type, page string) string {
	t = types.Unalias(t)
	if text, ok := scalars[t.String()]; ok {
		return text
	}
	if pointer, ok := t.(*types.Pointer); ok {
		return o.describe(pointer.Elem(), page)
	}
	if named, ok := t.(*types.Named); ok {
		_, isStruct := t.Underlying().(*types.Struct)
		switch custom := hasMethod(t, "MarshalJSON"); {
		case !custom && hasMethod(t, "MarshalText"):
			return "string"
		case custom || isStruct:
			title := o.add(named)
			return fmt.Sprintf("[%s](%s#%s)", title, page, anchor(title))
		}
		if values := stringConstants(named); len(values) > 0 {
			return strings.Join(values, ", ")
		}
	}
	switch t := t.Underlying().(type) {
	case *types.Slice:
		if types.Identical(t.Elem(), types.Typ[types.Byte]) {
			return "base64"
		}
		return "list of " + strings.TrimSuffix(o.describe(t.Elem(), page), " or null")
	case *types.Map:
		return "map to " + strings.TrimSuffix(o.describe(t.Elem(), page), " or null")
	case *types.Basic:
		switch {
		case t.Info()&types.IsString != 0:
			return "string"
		case t.Info()&types.IsBoolean != 0:
			return "boolean"
		}
		return "number"
	}
	o.fail(fmt.Errorf("cannot describe %s as JSON", t))
	return ""
}

func hasMethod(t types.Type, name string) bool {
	method, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	return method != nil
}

func stringConstants(t *types.Named) (values []string) {
	scope := t.Obj().Pkg().Scope()
	for _, name := range scope.Names() {
		if c, ok := scope.Lookup(name).(*types.Const); ok && c.Exported() && c.Val().Kind() == constant.String && types.Identical(c.Type(), t) {
			values = append(values, asCode(c.Val().ExactString()))
		}
	}
	return values
}

// add writes an object's section, once, and returns its title.
func (o *objects) add(t *types.Named) string {
	name := t.Obj()
	title := name.Pkg().Name() + "." + name.Name()
	if strings.Contains(name.Pkg().Path(), "/internal/") {
		title = strings.ToUpper(name.Name()[:1]) + name.Name()[1:]
	}
	if earlier, found := o.types[title]; found {
		if earlier != t.String() {
			o.fail(fmt.Errorf("%s and %s would have one heading", earlier, t))
		}
		return title
	}
	o.types[title] = t.String()

	definition, _ := t.Underlying().(*types.Struct)
	// A type that reads its JSON back writes its own fields.
	if hasMethod(t, "MarshalJSON") && !hasMethod(t, "UnmarshalJSON") {
		var err error
		if definition, err = o.code.marshalledAs(name); err != nil {
			o.fail(err)
			return title
		}
	}
	fields := jsonFields(definition, 0)
	var rows [][]string
	for _, f := range fields {
		kind, label := o.describe(f.Type(), ""), asCode(f.key)
		if _, isPointer := f.Type().(*types.Pointer); f.optional {
			kind, label = strings.TrimSuffix(kind, " or null"), label+"?"
		} else if isPointer {
			kind += " or null"
		}
		rows = append(rows, []string{label, kind, o.comment(f.Var, fields)})
	}
	o.sections[title] = "## " + title + "\n\n" + table([]string{"Field", "Type", "Notes"}, rows)
	return title
}

type field struct {
	*types.Var
	key      string
	optional bool
	depth    int
}

// jsonFields lists what encoding/json writes: embedded structs are flattened, and outer fields hide theirs.
func jsonFields(s *types.Struct, depth int) (fields []field) {
	for i := range s.NumFields() {
		v := s.Field(i)
		key, options, _ := strings.Cut(reflect.StructTag(s.Tag(i)).Get("json"), ",")
		t := v.Type()
		pointer, isPointer := t.(*types.Pointer)
		if isPointer {
			t = pointer.Elem()
		}
		if inner, ok := t.Underlying().(*types.Struct); ok && v.Embedded() && key == "" {
			for _, f := range jsonFields(inner, depth+1) {
				f.optional = f.optional || isPointer
				fields = append(fields, f)
			}
		} else if v.Exported() && key != "-" {
			fields = append(fields, field{v, cmp.Or(key, v.Name()), strings.Contains(options, "omit"), depth})
		}
	}
	return slices.DeleteFunc(slices.Clone(fields), func(f field) bool {
		return slices.ContainsFunc(fields, func(outer field) bool { return outer.key == f.key && outer.depth < f.depth })
	})
}

// goName matches a doc link, a word in backquotes, or a word that may name a field.
var goName = regexp.MustCompile(`\[[\w.*]+\]|` + "`[^`]*`" + `|\b[A-Z]\w*|\bnil\b`)

// comment returns a field's doc comment, with JSON's names in place of Go's. One comment
// often serves neighbours, so a field without its own gets the last one above it, if that names it.
func (o *objects) comment(v *types.Var, siblings []field) string {
	var text string
	own := slices.IndexFunc(siblings, func(f field) bool { return f.Var == v })
	for i := own; i >= 0 && text == ""; i-- {
		var err error
		text, err = o.code.comment(siblings[i].Var)
		if o.fail(err); i < own && text != "" && !slices.Contains(goName.FindAllString(text, -1), v.Name()) {
			return ""
		}
	}
	return goName.ReplaceAllStringFunc(oneLine(text), func(word string) string {
		if i := slices.IndexFunc(siblings, func(f field) bool { return f.Name() == word }); i >= 0 {
			return asCode(siblings[i].key)
		} else if word == "nil" {
			return "null"
		} else if strings.HasPrefix(word, "[") {
			return asCode(strings.Trim(word, "[]"))
		}
		return word
	})
}
