# shellcheck shell=bash
# Set-up that the scripts share. Sourcing it moves to the top of the repository.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Debian keeps bpftool in /usr/sbin, which a plain user's PATH lacks.
export PATH=$PATH:/usr/sbin:/sbin
# Keeps root from leaving files in the source tree.
export PYTHONDONTWRITEBYTECODE=1

# Debian's own: it sees the packaged modules, and is the one that the tests and benchmark profile.
export PYTHON=/usr/bin/python3

say() {
	echo "==> $*" >&2
}

die() {
	echo "$0: $*" >&2
	exit 1
}

# Runs a program as root, through sudo only if we are not root already.
as_root() {
	if ((EUID == 0)); then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "'$*' needs root and sudo is not installed; run this script as root"
	fi
}

# Installs those of the named Debian packages that are missing. Name only packages that bring no
# service with them; recommended packages, which might, are left out.
need_packages() {
	command -v apt-get >/dev/null || die "apt-get not found; install the equivalents of: $*"
	local package missing=()
	for package; do
		if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
			missing+=("$package")
		fi
	done
	((${#missing[@]})) || return 0

	say "Installing missing packages: ${missing[*]}"
	as_root apt-get -qq update >&2
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
		install --no-install-recommends "${missing[@]}" >&2
}

# need_program PROGRAM PACKAGE, for programs that often come from outside Debian.
need_program() {
	"$1" --version >/dev/null 2>&1 || need_packages "$2"
}

# The Debian package has the list.
need_build_packages() {
	local packages
	mapfile -t packages < <(sed -n '/^Build-Depends:/,/^$/ s/^ \([^ ,]*\).*/\1/p' debian/control |
		grep -vx -e debhelper-compat -e npm)
	need_packages gcc libc6-dev "${packages[@]}"
	need_program npm npm
}

# The viewer's linters and browser driver, in viewer/node_modules.
need_viewer_tools() {
	[[ viewer/node_modules/.package-lock.json -nt viewer/package-lock.json ]] ||
		npm ci --prefix viewer --prefer-offline >&2
}

# The real programs that the tests and the benchmark profile.
need_workload_packages() {
	need_packages python3 sqlite3 g++
	need_program rustc rustc
	# rustup's launcher finds its compiler through HOME, which sudo changes.
	PATH=$(rustc --print sysroot)/bin:$PATH
}

# from_conda_forge DIRECTORY PACKAGE, for versions that Debian lacks. Without micromamba, the tests
# that need them skip.
from_conda_forge() {
	if [[ ! -d $1/bin ]] && command -v micromamba >/dev/null; then
		say "Installing $2 from conda-forge into $1"
		micromamba create --quiet --yes --prefix "$PWD/$1" --channel conda-forge "$2" >&2
	fi
}

need_pythons() {
	need_packages libpython3.11-dev
	local version
	for version in 3.12 3.13 3.14 3.15; do
		from_conda_forge "build/pythons/$version" "python=$version"
	done
}

# unpack_packages DIRECTORY COMMAND... unpacks, and never installs, the packages that COMMAND names.
unpack_packages() {
	local directory=$1
	shift
	[[ ! -d $directory ]] || return 0

	say "Downloading Debian's packages for $directory"
	rm -rf "$directory.part"
	mkdir -p "$directory.part"
	(
		cd "$directory.part"
		# Debian withdraws superseded packages, so an old list names some that are gone.
		download_packages "$@" || { as_root apt-get -qq update && download_packages "$@"; }
		for package in ./*.deb; do
			dpkg-deb --extract "$package" .
			rm "$package"
		done
	)
	mv "$directory.part" "$directory"
}

download_packages() {
	"$@" | xargs apt-get -qq -o APT::Sandbox::User="$(id -un)" download
}

kernel_package() {
	apt-cache depends linux-image-cloud-amd64 | grep -om1 'linux-image-[0-9].*'
}

# Debian's kernel and systemd, for the virtual machine.
need_guest() {
	# The last for the libraries that it brings.
	need_packages python3 qemu-system-x86 busybox-static cpio libsystemd-shared
	unpack_packages build/guest/kernel kernel_package
	unpack_packages build/guest/systemd echo systemd libsystemd-shared
}

# build_in DIRECTORY [MESON OPTION...]
build_in() {
	local directory=$1
	shift
	if [[ ! -f $directory/build.ninja ]]; then
		meson setup "$directory" "$@" >&2
	elif (($#)); then
		meson configure "$directory" "$@" >&2
	fi
	ninja -C "$directory" >&2
}

# The normal build, with its unit tests and with warnings as errors.
build_strictly() {
	need_build_packages
	need_packages libcmocka-dev
	build_in build -Dtests=true -Dwerror=true
}
