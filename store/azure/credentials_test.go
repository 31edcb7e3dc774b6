package azure

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/location/azureurl"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
)

func TestSecretsGoToTheirAccountAlone(t *testing.T) {
	for _, secret := range []string{"AccountKey=aw==", "SharedAccessSignature=sig=a"} {
		client := New(Options{ConnectionString: "AccountName=mine;" + secret, Header: http.Header{"X-Key": {"a"}}})
		for at, want := range map[location.Location]string{
			"az://c/k": "secret", "abfss://c@mine.dfs.core.windows.net/k": "secret",
			"az://c@other/k": "login", "https://mine.blob.core.windows.net/c/k": "header",
		} {
			chosen := testenv.Must(client.credentialsFor(testenv.Must(azureurl.Parse(at, client.account)), at.IsWeb()))
			got := "login"
			if chosen != credentials(client.tokens) {
				request := httptest.NewRequest(http.MethodGet, "/c/k", nil)
				testenv.Check(t, chosen.authorize(request))
				got = ""
				if request.URL.RawQuery != "" || request.Header.Get("Authorization") != "" {
					got += "secret"
				}
				if request.Header.Get("X-Key") != "" {
					got += "header"
				}
			}
			if got != want {
				t.Errorf("with %s, %s gets %q, want %q", secret, at, got, want)
			}
		}
	}
	_, err := New(Options{ConnectionString: "BlobEndpoint=http://127.0.0.1:9/mine"}).Dir("az://c")
	testenv.WantFailure(t, err, "only by HTTPS")
}

func TestTheDefaultChain(t *testing.T) {
	// Of the chain only `az` is tried, which is a script here.
	folder := t.TempDir()
	t.Setenv("AZURE_TOKEN_CREDENTIALS", "AzureCLICredential")
	t.Setenv("PATH", folder)
	logIn := func(token string) {
		script := fmt.Sprintf("#!/bin/sh\necho '{\"accessToken\": %q, \"expires_on\": 4102444800}'\n", token)
		testenv.Check(t, os.WriteFile(filepath.Join(folder, "az"), []byte(script), 0o755))
	}
	var valid atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == fmt.Sprint("Bearer ", valid.Load()) {
			serveBlob(w, r, "content")
		} else {
			fail(w, http.StatusUnauthorized, "InvalidAuthenticationInfo")
		}
	}))
	defer server.Close()
	client := New(Options{ConnectionString: "BlobEndpoint=" + server.URL})
	client.transport = client.session.NewTransport(server.Client().Transport.(*http.Transport).TLSClientConfig)
	stat := func() error {
		_, err := store.Stat(t.Context(), testenv.Must(client.Dir("az://c")), "key")
		return err
	}

	if err := stat(); err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(option.FlagText(err), "--anonymous") {
		t.Errorf("without a login: %v", err)
	}
	logIn("first")
	valid.Store("first")
	testenv.Check(t, stat())
	logIn("second")
	testenv.Check(t, stat()) // the token is kept

	valid.Store("second")
	client.tokens.current.Load().issued = time.Now().Add(-minTokenAge)
	testenv.Check(t, stat())
	valid.Store("none")
	if err := stat(); !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), "Storage Blob Data Reader") {
		t.Errorf("with a token that is refused: %v", err)
	}
}
