package redact_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/location/redact"
)

func TestArgumentsAndMessagesLoseTheirSecrets(t *testing.T) {
	for _, args := range [][]string{
		{"--header", "Authorization: Bearer SECRET"},
		{"--header=X-Key: SECRET"},
		{"--header X-Key: SECRET"},
		{"-o", `view=files,header="X-Key: a,SECRET"`},
		{"https://me:a SECRET@host/a?sig=SECRET#SECRET"},
		{"--attach=a=https://host/a?sig=SECRET"},
		{"-o", "attach=a=https://host/a,attach=b=https://me:SECRET@host/b"},
	} {
		last := args[len(args)-1]
		message := redact.Message(fmt.Sprintf("bad: %s, or %q", last, last), args)
		if shown := redact.Arguments(args); strings.Contains(fmt.Sprint(shown, message), "SECRET") {
			t.Errorf("%q is shown as %q, and as %s", args, shown, message)
		}
	}
	const plain = "mount --view files s3://bucket/a what?.zarr headers"
	if shown := strings.Join(redact.Arguments(strings.Fields(plain)), " "); shown != plain {
		t.Errorf("%s is shown as %s", plain, shown)
	}
}
