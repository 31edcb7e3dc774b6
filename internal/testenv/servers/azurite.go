package servers

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location/azureurl"
)

// listenOnInherited makes Azurite serve on descriptor 3, and then runs it.
const listenOnInherited = `
const {Server} = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function (port, host, ready) { return listen.call(this, {fd: 3}, ready); };
require(process.argv[1]);`

// StartAzurite runs the blob service of the Azurite in the folder azurite, with its data
// in memory. Azurite would report to Microsoft, so besides being told not to, it gets a
// network namespace with no way out. It is reached by a socket that it inherits.
func StartAzurite(node, azurite, dir string) (*Server, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	socket, err := listener.File()
	listener.Close()
	if err != nil {
		return nil, err
	}
	command := exec.Command("unshare", "--net")
	if os.Geteuid() != 0 {
		command.Args = append(command.Args, "--map-root-user")
	}
	command.Args = append(command.Args, node, "--eval", listenOnInherited, filepath.Join(azurite, "dist", "src", "blob", "main.js"),
		"--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence", "--silent")
	command.Dir, command.Env, command.ExtraFiles = dir, []string{"HOME=" + dir}, []*os.File{socket}
	address := "http://" + listener.Addr().String()
	return launch(command, &Server{URL: address, Root: "az://" + Bucket}, func() bool {
		socket.Close() // so that a request fails if Azurite has ended
		return createContainer(address)
	})
}

func createContainer(server string) bool {
	request, err := http.NewRequest(http.MethodPut, AzureWebURL(server, "", "c")+"&restype=container", nil)
	if err != nil {
		return false
	}
	response, err := (&http.Client{Timeout: startTime}).Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusCreated
}

// azureEnv points the Azure client at the emulator's account on endpoint, and keeps it
// from asking a metadata service for a token.
func azureEnv(endpoint string) []string {
	return []string{
		fmt.Sprintf("AZURE_STORAGE_CONNECTION_STRING=AccountName=%s;AccountKey=%s;BlobEndpoint=%s/%[1]s", azureurl.EmulatorAccount, azureurl.EmulatorKey, endpoint),
		"AZURE_TOKEN_CREDENTIALS=EnvironmentCredential", "AZURE_TENANT_ID=",
	}
}

// AzureSASToken returns a token for the emulator's account. The permissions are letters
// of "rwdlac", in that order: read, write, delete, list, add and create.
func AzureSASToken(permissions string) string {
	const services, resources, expiry, version = "b", "co", "2100-01-01T00:00:00Z", "2019-12-12"
	key, _ := base64.StdEncoding.DecodeString(azureurl.EmulatorKey) // a valid constant
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(strings.Join([]string{azureurl.EmulatorAccount, permissions, services, resources, "", expiry, "", "", version, ""}, "\n")))
	return url.Values{
		"sv": {version}, "ss": {services}, "srt": {resources}, "sp": {permissions}, "se": {expiry},
		"sig": {base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}.Encode()
}

// AzureWebURL returns the web address of a path in the container of the Azurite at server,
// with an [AzureSASToken]. The path is empty or starts with "/".
func AzureWebURL(server, path, permissions string) string {
	return server + "/" + azureurl.EmulatorAccount + "/" + Bucket + path + "?" + AzureSASToken(permissions)
}
