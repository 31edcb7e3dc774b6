package meta

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestGrammarAgreesWithEncodingJSON(t *testing.T) {
	words := []string{"{", "}", "[", "]", ",", ":", `"a"`, "NaN", "01"}
	var check func(text string, left int)
	check = func(text string, left int) {
		if got, want := isWellFormed([]byte(text)), json.Valid([]byte(strings.ReplaceAll(text, "NaN", "0"))); got != want {
			t.Fatalf("%s: got %t, want %t", text, got, want)
		}
		for i := 0; left > 0 && i < len(words); i++ {
			check(text+" "+words[i], left-1)
		}
	}
	for _, start := range []string{"", `{"a":NaN`, `[{"a":[`} {
		check(start, 5)
	}
}
