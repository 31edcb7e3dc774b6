// Package azure shows containers of Azure's blob storage as stores, through its REST
// API. Accounts with a hierarchical namespace (Data Lake Storage) work too. Its
// directories are each a [store.Fetcher] and a [store.Writer].
//
// It opens az://CONTAINER/KEY, az://CONTAINER@ACCOUNT/KEY and
// abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/KEY. These get the account's key or
// SAS token from [Options.ConnectionString] or the AZURE_STORAGE_ environment variables,
// and otherwise a token from Azure's default credential chain.
//
// It also opens https://ACCOUNT.blob.core.windows.net/CONTAINER/KEY, which gets no
// credentials but the SAS token in its query and [Options.Header].
package azure

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/location/azureurl"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/internal/objects"
	"github.com/zarrfs/zarrfs/store/request"
)

// Options configure a [Client].
type Options struct {
	request.Options
	// ConnectionString, unless empty, replaces the AZURE_STORAGE_ environment variables.
	ConnectionString string
	// Anonymous sends no credentials that are not in a URL, and looks for none.
	Anonymous bool
	// Header is sent with the requests for http:// and https:// URLs.
	Header http.Header
}

// A Client opens Azure's URLs, which all share its connections.
type Client struct {
	options   Options
	session   *objects.Session
	transport *objects.Transport
	tokens    *tokens

	account azureurl.Account
	// accountErr says why account could not be read. Web addresses open all the same.
	accountErr error

	containers sync.Map // of *objects.Bucket, by an azureurl.Address without a key
}

// New returns a client. The default credential chain is tried at the first request
// that needs it.
func New(options Options) *Client {
	session := objects.NewSession(options.Options)
	c := &Client{options: options, session: session, transport: session.NewTransport(nil), tokens: &tokens{timeout: session.Timeout}}
	c.account, c.accountErr = azureurl.LoadAccount(options.ConnectionString)
	return c
}

// Open returns the blob or prefix at url, or [store.ErrNotFound]. Where the
// credentials cannot list, Open and Lookup return [store.ErrUnlistable] for
// anything but a blob.
func (c *Client) Open(ctx context.Context, url string) (store.Node, error) {
	dir, err := c.dir(location.Location(url))
	if err != nil {
		return nil, err
	}
	_, path, _ := location.Location(url).Split()
	return dir.Find(ctx, strings.HasSuffix(path, "/"))
}

// Dir returns the prefix at url, which need not exist. It makes no request.
func (c *Client) Dir(url string) (store.Dir, error) {
	dir, err := c.dir(location.Location(url))
	if err != nil {
		return nil, err
	}
	return dir, nil
}

func (c *Client) dir(at location.Location) (*objects.Dir, error) {
	if c.accountErr != nil && !at.IsWeb() {
		return nil, c.accountErr
	}
	address, err := azureurl.Parse(at, c.account)
	if err != nil {
		return nil, err
	}
	key := address.Key
	if key != "" && !store.ValidKey(key) {
		return nil, fmt.Errorf(`%s: a key may have no empty, "." or ".." element`, at)
	}
	address.Key = ""
	bucket, known := c.containers.Load(address)
	if !known {
		credentials, err := c.credentialsFor(address, at.IsWeb())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", at, err)
		}
		client := &container{transport: c.transport, url: address.Endpoint + "/" + address.Container, credentials: credentials}
		created := c.session.NewBucket(client, address.Name, address.Endpoint)
		created.AvoidSuffixRanges()
		bucket, _ = c.containers.LoadOrStore(address, created)
	}
	return bucket.(*objects.Bucket).Dir(key), nil
}
