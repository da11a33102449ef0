package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// signatures has each tool's arguments in words, by its name.
type signatures map[string]string

func signatureOf[In any]() string {
	kinds := map[reflect.Kind]string{reflect.String: "text", reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Uint16: "a number from 1"}
	var arguments []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[In]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			arguments = append(arguments, name+" ("+kinds[field.Type.Kind()]+")")
		}
	}
	return cmp.Or(strings.Join(arguments, ", "), "no arguments")
}

// guide takes null for an argument that is left out, as some models must write it,
// and adds to the SDK's refusal of any other what the tool does take.
func (s signatures) guide(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		call, isCall := request.(*sdk.CallToolRequest)
		if !isCall || call.Params == nil {
			return next(ctx, method, request)
		}
		var arguments map[string]json.RawMessage
		if json.Unmarshal(call.Params.Arguments, &arguments) == nil && arguments != nil {
			maps.DeleteFunc(arguments, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
			call.Params.Arguments, _ = json.Marshal(arguments) // it has just been decoded
		}
		result, err := next(ctx, method, request)
		if r, ok := result.(*sdk.CallToolResult); ok && r != nil && r.GetError() != nil {
			if cause, invalid := strings.CutPrefix(r.GetError().Error(), `validating "arguments": `); invalid {
				text := strings.TrimPrefix(cause, "validating root: ") + ". " + call.Params.Name + " takes " + s[call.Params.Name] + "."
				r.Content = []sdk.Content{&sdk.TextContent{Text: text}}
			}
		}
		return result, err
	}
}
