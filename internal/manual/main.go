// Command manual writes the generated pages of the manual: the commands, from
// their grammar, and their JSON, from the types that they report.
package main

//go:generate go run .

import (
	"log"
	"os"
	"path/filepath"
)

const docsDir = "../../docs"

func main() {
	pages, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range pages {
		if err := os.WriteFile(filepath.Join(docsDir, name), []byte(text), 0o666); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns each page by its file's name.
func generate() (map[string]string, error) {
	code, err := loadSource()
	if err != nil {
		return nil, err
	}
	objects := newObjects(code)
	commands, err := commandsPage(code, objects)
	if err != nil {
		return nil, err
	}
	json, err := objects.page()
	return map[string]string{"commands.md": commands, "json.md": json}, err
}
