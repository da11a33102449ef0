package revset

import "strings"

// longestSuggested bounds the quadratic comparison of two names.
const longestSuggested = 200

// nearest returns the name that was most likely meant by typed, or "".
func nearest(typed string, names []string) string {
	if typed == "" || len(typed) > longestSuggested {
		return ""
	}
	typed = strings.ToLower(typed)
	letters := []rune(typed)
	best, least := "", min(len(letters)/3, 3)+1
	for _, name := range names {
		other := []rune(strings.ToLower(name))
		if max(len(other)-len(letters), len(letters)-len(other)) >= least {
			continue
		}
		if distance := editDistance(letters, other); distance < least {
			best, least = name, distance
		}
	}
	if best != "" {
		return best
	}
	// Failing a typo, it may be part of a longer name, like s1 of agents/aider/s1.
	for _, name := range names {
		lower := strings.ToLower(name)
		if len(letters) >= 3 && strings.HasPrefix(lower, typed) || strings.Contains(lower+"/", "/"+typed+"/") {
			return name
		}
	}
	return ""
}

// editDistance counts insertions, deletions, substitutions and swaps of neighbours.
func editDistance(a, b []rune) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range b {
			substitution := previous[j]
			if a[i] != b[j] {
				substitution++
			}
			row[j+1] = min(substitution, previous[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
