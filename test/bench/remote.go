package main

import (
	"os"
	"path/filepath"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
)

const serverDelay = 30 * time.Millisecond

func remoteWorkloads() []workload {
	return []workload{
		{name: "s3-scan", peer: "rclone mount", target: 0.1, prepare: func(r *rig) (ours, theirs trial) {
			stores := []string{r.volume("small", "zstd")}
			if !r.withoutPeer {
				stores = append(stores, r.smallChunkFiles())
			}
			r.serveFromS3(stores...)
			return r.throughZarrfs(s3URL(stores[0]), r.readWithTensorStore), func(verify bool) sample {
				return r.mounted(func(dir string) sample { return r.readWithTensorStore(dir, verify) },
					testenv.ToolPath("rclone"), "mount", "--quiet", "--read-only", rclonePath(stores[1]), r.mountPoint())
			}
		}},
		{name: "s3-npy", peer: "TensorStore", target: 1, prepare: func(r *rig) (ours, theirs trial) {
			source := r.volume("large", "zstd")
			r.serveFromS3(source)
			return r.throughZarrfs(s3URL(source), r.readWithDD, "--view", "files"), directly(s3URL(source), r.readWithTensorStore)
		}},
	}
}

func s3URL(store string) string { return "s3://" + servers.Bucket + "/" + filepath.Base(store) }

func rclonePath(store string) string { return ":s3:" + servers.Bucket + "/" + filepath.Base(store) }

// serveFromS3 copies stores into a MinIO behind a delay, at which it points
// every program started from then on.
func (r *rig) serveFromS3(stores ...string) {
	data, err := os.MkdirTemp(r.dir, "minio-")
	r.check(err)
	r.atClose(func() { _ = os.RemoveAll(data) })
	minio, err := servers.StartMinIO(testenv.ToolPath("minio"), data)
	r.check(err)
	r.atClose(minio.Stop)
	proxy, err := servers.NewProxy(minio.URL)
	r.check(err)
	r.atClose(proxy.Close)

	r.env = append(r.env, servers.Env(proxy.URL)...)
	r.env = append(r.env, "RCLONE_CONFIG=/dev/null", "RCLONE_S3_PROVIDER=Minio", "RCLONE_S3_ENDPOINT="+proxy.URL,
		"RCLONE_S3_ACCESS_KEY_ID="+servers.AccessKey, "RCLONE_S3_SECRET_ACCESS_KEY="+servers.SecretKey)
	for _, store := range stores {
		r.run(testenv.ToolPath("rclone"), "copy", "--quiet", "--no-check-dest", "--s3-no-head", "--transfers", "8", store, rclonePath(store))
	}
	proxy.Delay(serverDelay)
}
