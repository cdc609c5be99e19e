#!/usr/bin/env bash
# check.sh WHEEL: tries it in a new Debian root that has only Python and a C
# compiler. `./dev wheel --check` calls this.
set -euo pipefail
here=$(dirname "$0")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
chmod 755 "$folder"

pip download -q --disable-pip-version-check --dest "$folder" "$1"
python "$here/prepare.py" "$folder"
cp "$here/main.c" "$here/use.sh" "$folder"
mmdebstrap --variant=essential --include=python3-venv,gcc,libc6-dev \
  --customize-hook="sync-in $folder /mnt" \
  --customize-hook='env -i PATH=/usr/bin:/usr/sbin chroot "$1" /mnt/use.sh' \
  bookworm /dev/null
