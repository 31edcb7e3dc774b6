package azure

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"golang.org/x/sync/singleflight"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store/internal/objects"
	"github.com/zarrfs/zarrfs/store/request"
)

const (
	scope = "https://storage.azure.com/.default"
	// expiryMargin keeps a token from expiring while its request is under way.
	expiryMargin = time.Minute
	// minTokenAge is how long a token is kept although it is refused. A new one would
	// fare no better, and may cost a run of `az`.
	minTokenAge = 10 * time.Second
)

// tokens are the credentials of Azure's default chain: a service principal in the
// environment, a workload or managed identity, or the login of `az`.
type tokens struct {
	timeout  time.Duration
	current  atomic.Pointer[token]
	renewing singleflight.Group
}

type token struct {
	authorization   string
	issued, expires time.Time
}

func (t *tokens) authorize(request *http.Request) error {
	current, err := t.get(request.Context())
	if err == nil {
		request.Header.Set("Authorization", current.authorization)
	}
	return err
}

func (*tokens) advice() string {
	return "the login needs a role such as Storage Blob Data Reader or Contributor, in the account's tenant"
}

func (t *tokens) get(ctx context.Context) (*token, error) {
	if current := t.current.Load(); current != nil && time.Until(current.expires) > expiryMargin {
		return current, nil
	}
	select {
	case result := <-t.renewing.DoChan("", func() (any, error) { return t.renew() }):
		return result.Val.(*token), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// forget drops the token of a request that was refused, and reports whether another
// try would have a different one.
func (t *tokens) forget(refused *http.Request) bool {
	current := t.current.Load()
	if current == nil || current.authorization != refused.Header.Get("Authorization") {
		return true
	}
	if time.Since(current.issued) < minTokenAge {
		return false
	}
	t.current.CompareAndSwap(current, nil)
	return true
}

// renew goes through the chain afresh, so a new login reaches a live mount.
func (t *tokens) renew() (*token, error) {
	// The chain retries by itself, and `az` is slow to start.
	ctx, cancel := context.WithTimeout(context.Background(), 3*max(t.timeout, request.DefaultTimeout))
	defer cancel()
	options := azidentity.DefaultAzureCredentialOptions{ClientOptions: azcore.ClientOptions{Transport: &http.Client{Timeout: t.timeout}}}
	chain, err := azidentity.NewDefaultAzureCredential(&options)
	if err != nil {
		return nil, explainNoToken(err)
	}
	granted, err := chain.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
	if err != nil {
		return nil, explainNoToken(err)
	}
	fresh := &token{authorization: "Bearer " + granted.Token, issued: time.Now(), expires: granted.ExpiresOn}
	t.current.Store(fresh)
	return fresh, nil
}

// explainNoToken keeps only the text of err, so that a missing certificate file cannot
// pass for a missing blob.
func explainNoToken(err error) error {
	cause := strings.Join(strings.Fields(err.Error()), " ")
	if failed, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && failed.RawResponse != nil {
		status := objects.NewStatusError(failed.RawResponse, "Azure gave no token for the credentials: "+cause)
		status.Unrelated = true
		return status
	}
	return option.Errorf("no Azure credentials: run `az login`, set AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or "+
		"AZURE_STORAGE_SAS_TOKEN, or pass --anonymous for a public container (%s)", cause)
}
