package remote_test

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
)

// This is how a Requester Pays bucket, or another account's, answers.
func TestABucketThatRefusesEverythingIsNotAbsent(t *testing.T) {
	servers.Setenv(t, servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")
	})))
	const url = "s3://bucket/a.zarr"
	for _, absent := range [][]int{nil, {http.StatusForbidden}} {
		_, err := newOpener(t, remote.Options{Source: url, AbsentStatus: absent}).Open(t.Context(), url)
		if !errors.Is(err, fs.ErrPermission) || errors.Is(err, store.ErrNotFound) || strings.Contains(option.FlagText(err), "--absent-status") {
			t.Errorf("with %v: %v", absent, err)
		}
	}
}
