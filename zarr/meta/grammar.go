package meta

import "encoding/json"

// An expectation is what may come next in a JSON text.
type expectation int

const (
	wantValue expectation = iota
	wantKey
	wantColon
	wantCommaOrEnd
)

// isWellFormed is [json.Valid] for text that may hold NaN and the infinities.
// Replacing those for encoding/json would take a copy of the whole document.
func isWellFormed(text []byte) bool {
	var closers []byte // of the lists and objects that are open
	want, justOpened := wantValue, false
	for _, token := range tokens(text) {
		first, depth := token[0], len(closers)
		switch {
		case depth > 0 && first == closers[depth-1] && (justOpened || want == wantCommaOrEnd):
			closers, want = closers[:depth-1], wantCommaOrEnd
		case want == wantCommaOrEnd && first == ',' && depth > 0:
			want = wantValue
			if closers[depth-1] == '}' {
				want = wantKey
			}
		case want == wantKey && first == '"' && json.Valid(token):
			want = wantColon
		case want == wantColon && first == ':':
			want = wantValue
		case want != wantValue:
			return false
		case first == '[':
			closers = append(closers, ']')
		case first == '{':
			closers, want = append(closers, '}'), wantKey
		case isNonFinite(token) || json.Valid(token):
			want = wantCommaOrEnd
		default:
			return false
		}
		justOpened = len(closers) > depth
	}
	return len(closers) == 0 && want == wantCommaOrEnd
}
