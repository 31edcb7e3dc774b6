package s3_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/request"
	"github.com/zarrfs/zarrfs/store/s3"
)

func TestRotatedCredentialsReachAClient(t *testing.T) {
	for code, status := range map[string]int{"ExpiredToken": 400, "InvalidAccessKeyId": 403, "SignatureDoesNotMatch": 403, "AccessDenied": 403} {
		t.Run(code, func(t *testing.T) {
			var valid atomic.Value
			servers.Setenv(t, servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("X-Amz-Security-Token") == valid.Load() {
					send(w, r, "content")
				} else {
					refuse(w, status, code)
				}
			})))
			home := t.TempDir()
			t.Setenv("AWS_ACCESS_KEY_ID", "")
			t.Setenv("AWS_SECRET_ACCESS_KEY", "")
			t.Setenv("AWS_SHARED_CREDENTIALS_FILE", home+"/credentials")
			rotate := func(token string) {
				valid.Store(token)
				text := "[default]\naws_access_key_id=id\naws_secret_access_key=secret\naws_session_token=" + token
				testenv.WriteFiles(t, home, map[string]string{"credentials": text})
			}
			rotate("one")
			dir := connect(t, s3.Options{Options: request.Options{AbsentStatus: []int{403}}})
			_, err := store.Stat(t.Context(), dir, "first")
			testenv.Check(t, err)
			rotate("two")
			_, err = store.Stat(t.Context(), dir, "second")
			testenv.Check(t, err)
			valid.Store("one that nobody has")
			if _, err := store.Stat(t.Context(), dir, "third"); err == nil || errors.Is(err, store.ErrNotFound) {
				t.Errorf("with revoked credentials: %v", err)
			}
		})
	}
}

func TestAbsentStatusIsAdvisedOnlyWhereItMayHelp(t *testing.T) {
	for name, c := range map[string]struct {
		earlier []string
		message string
		advised bool
	}{
		"nothing is allowed":          {nil, "Access Denied", false},
		"other keys can be read":      {[]string{"there"}, "Access Denied", true},
		"absent keys get a 404":       {[]string{"there", "missing"}, "Access Denied", false},
		"listing is what is lacking":  {[]string{"there"}, "User: u is not authorized to perform: s3:ListBucket on resource", true},
		"a key of KMS may not be had": {[]string{"there"}, "User: u is not authorized to perform: kms:Decrypt on resource", false},
	} {
		dir := bucket(t, s3.Options{}, func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/bucket/p/there":
				send(w, r, "content")
			case "/bucket/p/missing":
				refuse(w, http.StatusNotFound, "NoSuchKey")
			default:
				w.WriteHeader(http.StatusForbidden)
				fmt.Fprintf(w, "<Error><Code>AccessDenied</Code><Message>%s</Message></Error>", c.message)
			}
		})
		for _, key := range c.earlier {
			_, _ = store.Stat(t.Context(), dir, key)
		}
		_, err := store.Stat(t.Context(), dir, "refused")
		if !errors.Is(err, fs.ErrPermission) || strings.Contains(option.FlagText(err), "--absent-status") != c.advised {
			t.Errorf("%s: %v", name, err)
		}
	}
}
