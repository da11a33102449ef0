package web

import (
	"html/template"
	"io/fs"
	"net/http"
)

// What a hub's own pages have in common with a repository's.

// Protect sets the headers of a page that has no script.
func Protect(h http.Header) { protect(h) }

// Static returns the style sheet and the icon, under static/.
func Static() fs.FS { return embedded }

// Functions has word, which quotes an argument for a shell.
func Functions() template.FuncMap { return template.FuncMap{"word": shellWord} }

// Send writes a whole page, with every invisible character spelled out.
func Send(w http.ResponseWriter, status int, html []byte) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(spellOut(html)) // a reader who has left cannot be told
}
