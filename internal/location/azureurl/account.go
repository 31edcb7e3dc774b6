package azureurl

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path"
	"strings"
)

// The account that Azure's emulators start with. Its key is the same everywhere, and
// is published in their manuals.
const (
	EmulatorAccount  = "devstoreaccount1"
	EmulatorKey      = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
	emulatorEndpoint = "http://127.0.0.1:10000/" + EmulatorAccount
)

const publicCloud = "core.windows.net"

// An Account is the storage account that the user has set up. Any field may be empty.
type Account struct {
	Name string
	// Endpoint is the URL of its blob service, without a final "/".
	Endpoint string
	// Key, in base64, and SASToken are secrets.
	Key, SASToken string
}

// LoadAccount reads a connection string, or if that is empty, the environment variables
// of Azure's command line and of fsspec. Its errors quote none of them.
func LoadAccount(connectionString string) (Account, error) {
	if text := cmp.Or(connectionString, getenv("CONNECTION_STRING")); text != "" {
		return parseConnectionString(text)
	}
	return Account{
		Name: getenv("ACCOUNT", "ACCOUNT_NAME"), Endpoint: getenv("SERVICE_ENDPOINT"),
		Key: getenv("KEY", "ACCOUNT_KEY"), SASToken: getenv("SAS_TOKEN"),
	}.complete()
}

// getenv returns the first of the variables AZURE_STORAGE_NAME that is set.
func getenv(names ...string) string {
	for _, name := range names {
		if value := unquote(os.Getenv("AZURE_STORAGE_" + name)); value != "" {
			return value
		}
	}
	return ""
}

// unquote drops the quotes that `az` prints, and that a file of variables may keep.
func unquote(text string) string { return strings.Trim(text, "\"' \t\r\n") }

func parseConnectionString(text string) (Account, error) {
	settings := map[string]string{}
	for setting := range strings.SplitSeq(text, ";") {
		name, value, _ := strings.Cut(setting, "=")
		settings[strings.ToLower(strings.TrimSpace(name))] = strings.TrimSpace(value)
	}
	if strings.EqualFold(settings["usedevelopmentstorage"], "true") {
		return Account{Name: EmulatorAccount, Endpoint: emulatorEndpoint, Key: EmulatorKey}, nil
	}
	a := Account{Name: settings["accountname"], Endpoint: settings["blobendpoint"], Key: settings["accountkey"], SASToken: settings["sharedaccesssignature"]}
	if a.Name == "" && a.Endpoint == "" {
		return Account{}, errors.New("the Azure connection string has neither AccountName nor BlobEndpoint; in a shell, put it in quotes")
	}
	if a.Endpoint == "" {
		a.Endpoint = cmp.Or(settings["defaultendpointsprotocol"], "https") + "://" + a.Name + ".blob." + cmp.Or(settings["endpointsuffix"], publicCloud)
	}
	return a.complete()
}

// complete checks the settings, and derives the name and the endpoint from each other.
func (a Account) complete() (Account, error) {
	a.Name, a.SASToken = strings.ToLower(a.Name), cleanQuery(strings.TrimPrefix(a.SASToken, "?"))
	if a.Name != "" && !accountName.MatchString(a.Name) {
		return Account{}, errors.New("the name of an Azure storage account has only letters and digits; check AZURE_STORAGE_ACCOUNT or the connection string")
	}
	if a.Endpoint == "" {
		if a.Name != "" {
			a.Endpoint = publicEndpoint(a.Name)
		}
		return a, nil
	}
	endpoint, err := url.Parse(a.Endpoint)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return Account{}, errors.New("the Azure endpoint must be a URL such as https://ACCOUNT.blob.core.windows.net; check AZURE_STORAGE_SERVICE_ENDPOINT or the connection string")
	}
	// The portal gives a token as part of the service's URL.
	a.SASToken = cmp.Or(a.SASToken, cleanQuery(endpoint.RawQuery))
	host, folder := strings.ToLower(endpoint.Host), strings.TrimRight(endpoint.Path, "/")
	if account, blobHost, isAzure := parseHost(host); isAzure {
		a.Name, host = cmp.Or(a.Name, account), blobHost
	} else if folder != "" {
		a.Name = cmp.Or(a.Name, path.Base(folder)) // as emulators have it
	}
	a.Endpoint = endpoint.Scheme + "://" + host + folder
	return a, nil
}

func publicEndpoint(account string) string { return "https://" + account + ".blob." + publicCloud }

// isCustom reports whether the account is reached at an emulator or a domain of its own.
func (a Account) isCustom() bool {
	_, host, _ := strings.Cut(a.Endpoint, "://")
	_, _, isAzure := parseHost(host)
	return a.Endpoint != "" && !isAzure
}
