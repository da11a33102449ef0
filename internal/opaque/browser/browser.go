// Package browser holds the client of package opaque as a WebAssembly module,
// and the worker that runs it. The module is committed, so that installing a hub
// needs no further step. `go generate` builds it again.
package browser

import _ "embed"

//go:generate go run ./generate

// Module is compressed with gzip. Worker fetches it from beside itself, as module.wasm.gz.
//
//go:embed module.wasm.gz
var Module string

// Worker is the script of a web worker.
//
//go:embed worker.js
var Worker string
