# What a user would type for each route. tests/platforms/bare-root runs these in its copy of the
# sources, which is the current folder.
sources=$PWD

apt_install() {
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# main_job PYTHON COMMAND
main_job() {
    (cd "$(mktemp -d)" && "$1" "$sources/tests/platforms/main_job.py" "$2")
}

# pip_route WHAT
pip_route() {
    venv=$(mktemp -d)
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet "$1"
    main_job "$venv/bin/python" "$venv/bin/dlpack"
}

try_wheel() {
    apt_install python3-venv python3-pip
    if ldconfig -p | grep -E 'lib(jpeg|png|webp|tiff|gif|archive|csv|utf8proc)'; then
        exit 1
    fi
    pip_route "$(ls /root/dlpk-*.whl)"
    pip install --quiet --user --break-system-packages /root/dlpk-*.whl
    main_job python3 /root/.local/bin/dlpack
}

try_source() {
    apt_install git g++
    scripts/install-packages build python wheel >/dev/null
    # Git 2.39 starts fetches without end when pip clones a shallow repository.
    [ "$(git rev-parse --is-shallow-repository)" = false ]
    pip_route "git+file://$sources"

    make wheel
    pip_route "$(ls dist/dlpk-*.tar.gz)"
    pip_route "$(ls dist/dlpk-*.whl)"

    make -s install
    cd "$(mktemp -d)"
    dlpack unpack "$sources/tests/golden/v1-images.dlpk" -o pictures
    dlpack build pictures -o train.dlpk
    c++ "$sources/examples/train.cpp" $(pkg-config --cflags --libs dlpk) -o shared
    c++ "$sources/examples/train.cpp" -static $(pkg-config --static --cflags --libs dlpk) -o static
    ./shared train.dlpk
    make -s -C "$sources" uninstall
    ./static train.dlpk
    [ -z "$(find /usr/local -name '*dlpk*' -o -name '*dlpack*')" ]
}

try_compilers() {
    scripts/install-packages build python test clang >/dev/null
    gcc --version
    make -s -k -j"$(nproc)" WERROR=1 test-programs
    clang --version
    make -k test-clang
}
