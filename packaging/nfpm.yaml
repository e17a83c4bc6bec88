# packaging/dist sets the variables.
name: mrnode
arch: ${DEB_ARCH}
version: ${DEB_VERSION}
version_schema: none
section: admin
maintainer: The mrnode maintainers
description: |
  MapReduce with no master
  One static binary for each box. The nodes find each other by gossip and keep
  job state in Raft, so a job finishes whichever of them dies.
contents:
  - src: ${STAGE}/mrnode
    dst: /usr/bin/mrnode
    expand: true
    file_info: {mode: 0755}
  - src: packaging/mrnode.service
    dst: /lib/systemd/system/mrnode.service
    file_info: {mode: 0644}
  - dst: /etc/mrnode
    type: dir
    file_info: {mode: 0700}
  - src: packaging/mrnode.env
    dst: /etc/mrnode/mrnode.env
    type: config|noreplace
    file_info: {mode: 0600}
  - src: ${STAGE}/completions/mrnode.bash
    dst: /usr/share/bash-completion/completions/mrnode
    expand: true
    file_info: {mode: 0644}
  - src: ${STAGE}/completions/mrnode.zsh
    dst: /usr/share/zsh/vendor-completions/_mrnode
    expand: true
    file_info: {mode: 0644}
  - src: ${STAGE}/completions/mrnode.fish
    dst: /usr/share/fish/vendor_completions.d/mrnode.fish
    expand: true
    file_info: {mode: 0644}
  - src: README.md
    dst: /usr/share/doc/mrnode/README.md
    file_info: {mode: 0644}
  - src: docs/*.md
    dst: /usr/share/doc/mrnode/docs/
    file_info: {mode: 0644}
scripts:
  postinstall: packaging/deb/postinst
  preremove: packaging/deb/prerm
  postremove: packaging/deb/postrm
