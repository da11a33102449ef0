package tree

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/record"
)

// A record that the marking does not know of would be swept away.
func TestMarkingKnowsEveryRecordThatIsNamed(t *testing.T) {
	var all []record.Ref
	var fill func(v reflect.Value)
	fill = func(v reflect.Value) {
		switch {
		case !v.CanSet():
		case v.Type() == reflect.TypeFor[record.Ref]():
			all = append(all, record.Ref{byte(len(all) + 1)})
			v.Set(reflect.ValueOf(all[len(all)-1]))
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case v.Kind() == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		}
	}
	var n node
	fill(reflect.ValueOf(&n).Elem())
	require.ElementsMatch(t, all, append(n.records(), n.History))

	var root Root
	all = nil
	fill(reflect.ValueOf(&root).Elem())
	require.ElementsMatch(t, all, []record.Ref{root.Files, root.Nodes, root.Notes})
}
