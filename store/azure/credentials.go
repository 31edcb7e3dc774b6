package azure

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/internal/location/azureurl"
	"github.com/zarrfs/zarrfs/internal/sys/option"
)

// credentials are one way to prove who is asking.
type credentials interface {
	// authorize is the last change that is made to a request.
	authorize(*http.Request) error
	// advice says what to check when a request is refused.
	advice() string
}

// credentialsFor chooses the credentials of a container. The user's key and SAS token
// go to the user's account alone, or to the one that a URL names if the user named none.
func (c *Client) credentialsFor(address azureurl.Address, isWeb bool) (credentials, error) {
	user := c.account
	isUsers := user.Endpoint == "" || user.Name == address.Account
	switch {
	case isWeb:
		return fixed{query: address.Query, header: c.options.Header}, nil
	case c.options.Anonymous:
		return fixed{}, nil
	case isUsers && user.Key != "":
		key, err := base64.StdEncoding.DecodeString(user.Key)
		if err != nil || address.Account == "" {
			return nil, errors.New("an Azure account key must be in base64, and needs the account's name; check the AZURE_STORAGE_ variables")
		}
		return sharedKey{account: address.Account, key: key}, nil
	case isUsers && user.SASToken != "":
		return fixed{query: user.SASToken}, nil
	case !strings.HasPrefix(address.Endpoint, "https://"):
		return nil, option.Errorf("a login to Azure is sent only by HTTPS; for this endpoint give an account key or a SAS token, or pass --anonymous")
	}
	return c.tokens, nil
}

// fixed credentials are the same for every request: a SAS token, headers, or nothing.
type fixed struct {
	query  string
	header http.Header
}

func (f fixed) authorize(request *http.Request) error {
	request.URL.RawQuery = strings.Trim(request.URL.RawQuery+"&"+f.query, "&")
	maps.Copy(request.Header, f.header)
	request.Host = f.header.Get("Host")
	return nil
}

func (f fixed) advice() string {
	switch {
	case f.query != "":
		return "check that the SAS token is whole, has not expired, and allows this"
	case len(f.header) > 0:
		return "check the headers"
	}
	return "no credentials were sent, and the container is missing or not public"
}

// A sharedKey signs requests with the account's key.
type sharedKey struct {
	account string
	key     []byte
}

func (k sharedKey) authorize(request *http.Request) error {
	request.Header.Set("X-Ms-Date", time.Now().UTC().Format(http.TimeFormat))
	mac := hmac.New(sha256.New, k.key)
	mac.Write([]byte(k.stringToSign(request)))
	request.Header.Set("Authorization", "SharedKey "+k.account+":"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return nil
}

func (sharedKey) advice() string { return "check the account's name and key, and this machine's clock" }

// stringToSign follows "Authorize with Shared Key" in Azure's REST reference.
func (k sharedKey) stringToSign(request *http.Request) string {
	header, length := request.Header, ""
	if request.ContentLength > 0 {
		length = strconv.FormatInt(request.ContentLength, 10)
	}
	lines := []string{request.Method, header.Get("Content-Encoding"), header.Get("Content-Language"), length}
	for _, name := range []string{"Content-MD5", "Content-Type", "Date", "If-Modified-Since", "If-Match", "If-None-Match", "If-Unmodified-Since", "Range"} {
		lines = append(lines, header.Get(name))
	}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if strings.HasPrefix(name, "X-Ms-") {
			lines = append(lines, strings.ToLower(name)+":"+header.Get(name))
		}
	}
	lines = append(lines, "/"+k.account+request.URL.EscapedPath())
	query := request.URL.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		lines = append(lines, name+":"+query.Get(name))
	}
	return strings.Join(lines, "\n")
}
