// Package azureurl takes apart the many spellings of a place in Azure's blob storage:
//
//	az://CONTAINER/KEY                                     in the user's account
//	az://CONTAINER@ACCOUNT/KEY
//	abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/KEY     as Hadoop and Spark write it
//	https://ACCOUNT.blob.core.windows.net/CONTAINER/KEY    perhaps with a SAS token
//
// Any of [Schemes] may start the first three. Those get the user's credentials, and a
// stranger may have written them, so they can name no host but Azure's own.
package azureurl

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/location/redact"
)

// Schemes are those of a container's URL. The first is the usual one.
var Schemes = redact.AzureSchemes

var (
	accountName   = regexp.MustCompile(`^[a-z0-9]+$`)
	containerName = regexp.MustCompile(`^[\w$][\w-]*$`)
	// azureHost has the account, what follows its name, the service and the cloud.
	azureHost = regexp.MustCompile(`^([a-z0-9]+)((?:-[a-z0-9-]+)?(?:\.privatelink|\.z\d+)?)\.(blob|dfs|web)\.` +
		`(core\.windows\.net|core\.chinacloudapi\.cn|core\.usgovcloudapi\.net|storage\.azure\.net|fabric\.microsoft\.com)(?::443)?$`)
	signature = regexp.MustCompile(`\?(.*&)?sig=`)
)

// An Address is a key in a container.
type Address struct {
	// Account is empty if only the Endpoint is known.
	Account, Endpoint, Container, Key string
	// Name is the URL of the container as it was spelled, without secrets.
	Name string
	// Query is that of a web address, where it holds the SAS token.
	Query string
}

// parseHost returns the account of one of Azure's hosts, and the host of its blob service.
func parseHost(host string) (account, blobHost string, ok bool) {
	match := azureHost.FindStringSubmatch(host)
	if match == nil || match[3] == "web" {
		return "", "", false
	}
	return match[1], match[1] + match[2] + ".blob." + match[4], true
}

// Parse reads the URL of a container, or its web address.
func Parse(at location.Location, user Account) (Address, error) {
	if at.IsWeb() {
		address, ok := ParseWeb(at, user)
		if !ok {
			return address, fmt.Errorf("%s: want https://ACCOUNT.blob.core.windows.net/CONTAINER/KEY, or an address below the account's endpoint", at)
		}
		return address, nil
	}
	name, key := at.Bucket()
	container, host, namesAccount := strings.Cut(name, "@")
	address := Address{Account: user.Name, Endpoint: user.Endpoint, Container: container, Key: key, Name: at.Scheme() + "://" + name}
	switch {
	case signature.MatchString(string(at)):
		return Address{}, fmt.Errorf("%s: a SAS token goes in AZURE_STORAGE_SAS_TOKEN, or after an https:// URL", at)
	case !slices.Contains(Schemes, at.Scheme()) || !containerName.MatchString(container):
		return Address{}, fmt.Errorf("%s: want az://CONTAINER/KEY or az://CONTAINER@ACCOUNT/KEY, with no credentials in it", at)
	case !namesAccount && user.Endpoint == "":
		return Address{}, fmt.Errorf("%s names no storage account; set AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING, or write az://%s@ACCOUNT/%s",
			at, container, key)
	case !namesAccount:
		return address, nil
	}
	host = strings.ToLower(host)
	account, blobHost, isAzure := parseHost(host)
	switch {
	case host != "" && host == user.Name, isAzure && account == user.Name && user.isCustom():
		// It is the user's account, at the user's endpoint.
	case isAzure:
		address.Account, address.Endpoint = account, "https://"+blobHost
	case accountName.MatchString(host):
		address.Account, address.Endpoint = host, publicEndpoint(host)
	default:
		return Address{}, fmt.Errorf("%s: after the @ comes ACCOUNT or ACCOUNT.dfs.core.windows.net; name any other server in AZURE_STORAGE_SERVICE_ENDPOINT", at)
	}
	return address, nil
}

// ParseWeb reads a web URL, and reports whether it leads into a container: at one of
// Azure's hosts, at the user's endpoint, or in the account of an emulator.
func ParseWeb(at location.Location, user Account) (Address, bool) {
	parsed, err := url.Parse(string(at))
	if err != nil || !at.IsWeb() || parsed.User != nil {
		return Address{}, false
	}
	host := strings.ToLower(parsed.Host)
	site := parsed.Scheme + "://" + host
	whole := site + parsed.Path
	address := Address{Query: cleanQuery(parsed.RawQuery)}
	var top string // the account's URL, as it is spelled here
	switch account, blobHost, isAzure := parseHost(host); {
	case isAzure:
		top, address.Account, address.Endpoint = site, account, parsed.Scheme+"://"+blobHost
	case user.Endpoint != "" && strings.HasPrefix(whole, user.Endpoint+"/"):
		top, address.Account, address.Endpoint = user.Endpoint, user.Name, user.Endpoint
	case strings.HasPrefix(parsed.Path, "/"+EmulatorAccount+"/"):
		top = site + "/" + EmulatorAccount
		address.Account, address.Endpoint = EmulatorAccount, top
	default:
		return Address{}, false
	}
	container, key, _ := strings.Cut(strings.Trim(whole[len(top):], "/"), "/")
	address.Container, address.Key, address.Name = container, key, top+"/"+container
	return address, containerName.MatchString(container)
}

// cleanQuery returns a query that can go with any request. It drops what makes a
// pasted URL that of a listing.
func cleanQuery(query string) string {
	parameters := slices.DeleteFunc(strings.Split(query, "&"), func(parameter string) bool {
		return parameter == "" || parameter == "restype=container" || parameter == "comp=list"
	})
	return strings.ReplaceAll(strings.Join(parameters, "&"), " ", "%20")
}

// Identity returns one URL for all spellings of a place in a container, the account's
// static website included. It is for comparing, and may not open.
func Identity(at location.Location, user Account) (identity location.Location, ok bool) {
	at = at.Canonical()
	address, err := Parse(at, user)
	if err != nil {
		if address, ok = parseWebsite(at); !ok {
			return "", false
		}
	}
	_, server, _ := strings.Cut(address.Endpoint, "://")
	place := address.Container + "@" + cmp.Or(address.Account, server) + "/" + address.Key
	return location.InBucketAt(Schemes[0], place).Canonical(), true
}

// parseWebsite reads an address on a static website, which serves the container $web.
func parseWebsite(at location.Location) (Address, bool) {
	parsed, err := url.Parse(string(at))
	if err != nil || !at.IsWeb() {
		return Address{}, false
	}
	match := azureHost.FindStringSubmatch(parsed.Host)
	if match == nil || match[3] != "web" {
		return Address{}, false
	}
	return Address{Account: match[1], Container: "$web", Key: parsed.Path}, true
}
