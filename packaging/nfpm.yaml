# The .deb and the .rpm. scripts/package sets the variables.
name: zarrfs
arch: ${GOARCH}
version: ${VERSION}
section: science
maintainer: The zarrfs maintainers
homepage: https://github.com/zarrfs/zarrfs
description: Show sharded Zarr stores as ordinary directories and files
recommends: [fuse3, ca-certificates]
contents:
  - {src: "${BINARY}", dst: /usr/bin/zarrfs, expand: true, file_info: {mode: 0755}}
  - {src: ../bin/zarrfs, dst: /usr/sbin/mount.fuse.zarrfs, type: symlink}
  - {src: ../bin/zarrfs, dst: /usr/sbin/umount.fuse.zarrfs, type: symlink}
  - {src: packaging/zarrfs@.service, dst: /usr/lib/systemd/system/zarrfs@.service}
  - {src: packaging/zarrfs@.service, dst: /usr/lib/systemd/user/zarrfs@.service}
  - {src: "${MANUALS}/man.gz", dst: /usr/share/man/man1/zarrfs.1.gz, expand: true}
  - {src: "${MANUALS}/bash", dst: /usr/share/bash-completion/completions/zarrfs, expand: true}
  - {src: "${MANUALS}/fish", dst: /usr/share/fish/vendor_completions.d/zarrfs.fish, expand: true}
  - {src: "${MANUALS}/zsh", dst: /usr/share/zsh/vendor-completions/_zarrfs, expand: true, packager: deb}
  - {src: "${MANUALS}/zsh", dst: /usr/share/zsh/site-functions/_zarrfs, expand: true, packager: rpm}
  - {dst: /usr/share/doc/zarrfs, type: dir, packager: rpm}
  - {dst: /usr/share/doc/zarrfs/docs, type: dir, packager: rpm}
  - {src: "${NOTICES}", dst: /usr/share/doc/zarrfs/copyright, expand: true, packager: deb}
  - {src: "${NOTICES}", dst: /usr/share/licenses/zarrfs/NOTICES.txt, expand: true, type: license, packager: rpm}
  - {src: README.md, dst: /usr/share/doc/zarrfs/README.md}
  - {src: docs/*.md, dst: /usr/share/doc/zarrfs/docs/}
